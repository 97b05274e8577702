"""The mathematics, as plain torch. Equation numbers are those of Dutta, *Seeing Objects in Dark*."""
