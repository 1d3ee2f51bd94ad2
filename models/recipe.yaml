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

# What is known ahead
# holidays: GB-ENG        # a country, or one of its regions
# inputs: [temp, open]    # fields that are not forecast, such as the weather or a schedule

# The forecast
horizon: 48
quantiles: [0.05, 0.1, 0.9, 0.95]

# The network. Training starts from the pretrained one, unless one of these keys is set
# start: scratch          # a small network that learns from your data alone
# layers: 2
# units: 48
# peepholes: true         # the gates also see the cell
# activation: softsign    # tanh when left out; also relu, leaky_relu(0.1) and others
# recurrent_activation: hard_sigmoid  # of the gates; sigmoid when left out

# Its training
# learning_rate: 0.001    # when left out, 0.0005 from the pretrained network and 0.003 from scratch
dropout: 0.1
# updates: 1000           # by the amount of data when left out
seed: 0
