"""Export to ONNX. MMDetection's own post-processing branches on its data, so it is restated here for tracing."""
