import torch

from mmnight.methods.ewc import EWC, diagonal_fisher


def test_gradients_of_opposite_sign_do_not_cancel():
    weight, unused = torch.zeros(2, 2).unbind()
    parameters = [weight.requires_grad_(), unused.requires_grad_()]
    losses = (weight @ torch.tensor(slope) for slope in ([3.0, 1], [-3.0, 0]))
    assert [f.tolist() for f in diagonal_fisher(losses, parameters, 2)] == [[9, 0.5], [0, 0]]


def test_a_worked_case_of_equation_3():
    weight = torch.tensor([1.0, 2.0], requires_grad=True)
    ewc = EWC([weight])
    ewc.set_fisher([torch.tensor([10.0, 0.5])])
    weight.data += torch.tensor([0.5, -2.0])
    assert ewc([weight]).item() == 10 * 0.25 + 0.5 * 4
