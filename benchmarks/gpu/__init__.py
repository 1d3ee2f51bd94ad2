"""The product's step on a GPU, beside its own on the CPU and PyTorch's cuDNN LSTM."""
