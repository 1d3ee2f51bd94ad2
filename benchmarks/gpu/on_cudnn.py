"""The same step in PyTorch: `nn.LSTM`, the same head, and the states in a table on the device."""

import torch

from statecast_models.kinds.trained.statistics import gated_inputs, input_count


class TorchStep:
    def __init__(self, model, rows, device):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False  # full float32, as ours
        spec = self._spec = model.spec
        self._device, self._gated = device, gated_inputs(spec)
        self._weights = {name: torch.tensor(values, device=device) for name, values in model.weights.items()}
        self._lstm = torch.nn.LSTM(input_count(spec), spec.units, spec.layers, device=device).requires_grad_(False)
        for layer in range(spec.layers):  # both libraries order the gates alike
            for theirs, ours in (("weight_ih", "kernel"), ("weight_hh", "recurrent_kernel"), ("bias_ih", "bias")):
                getattr(self._lstm, f"{theirs}_l{layer}").copy_(self._weights[f"lstm_{layer}/{ours}"].t())
            getattr(self._lstm, f"bias_hh_l{layer}").zero_()
        self._lstm.flatten_parameters()
        self._h, self._c = torch.zeros((2, spec.layers, rows, spec.units), device=device)

    @torch.no_grad()
    def __call__(self, row, inputs, shapes):
        spec, weights = self._spec, self._weights
        row, inputs, shapes = (torch.from_numpy(array).to(self._device) for array in (row, inputs, shapes))
        squashed = 3 * torch.tanh(inputs / 3)
        top, (self._h[:, row], self._c[:, row]) = self._lstm(squashed[None], (self._h[:, row], self._c[:, row]))

        def outputs(name):
            flat = torch.addmm(weights[f"{name}/bias"], top[0], weights[f"{name}/kernel"])
            return flat.unflatten(1, (-1, spec.horizon))

        gates, plain = outputs("gates"), 1 + len(self._gated)
        median = squashed @ weights["linear/kernel"] + gates[:, 0]
        median += (gates[:, 1:plain] * inputs[:, self._gated, None]).sum(1) + (gates[:, plain:] * shapes).sum(1)
        widths = torch.nn.functional.softplus(outputs("widths"))
        below, above = widths[:, : spec.median].flip(1).cumsum(1).flip(1), widths[:, spec.median :].cumsum(1)
        median = median[:, None]
        return torch.cat([median - below, median, median + above], 1).cpu().numpy()
