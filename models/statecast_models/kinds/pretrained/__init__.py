"""The network that ships with Statecast: one set of weights for every step, horizon and quantile."""
