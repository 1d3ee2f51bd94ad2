# statecast train DATA --out MODEL --recipe models/recipe.yaml
# Every key is optional, and a flag of the same name overrides it. docs/training.md describes each.

# The time grid
timezone: Europe/London   # reads times that have no offset; seasons follow its clock
# step: 15min             # inferred from the data when left out
# aggregate: mean         # for sensors much faster than the step: mean, sum, min, max or last
# seasons: [8h, 1d, 7d]   # a day and a week when left out

# Fields that need care, by name
# counters: [energy]      # forecast as a rate per second
# bounds:
#   occupancy: [0, null]  # lowest and highest; null is no limit

# The forecast
horizon: 48
quantiles: [0.05, 0.1, 0.9, 0.95]

# The network and its training
layers: 2
units: 48
# peepholes: true         # the gates also see the cell
# activation: softsign    # tanh when left out; also relu, leaky_relu(0.1) and others
# recurrent_activation: hard_sigmoid  # of the gates; sigmoid when left out
learning_rate: 0.003
dropout: 0.1
seed: 0
# updates: 1000           # by the amount of data when left out
