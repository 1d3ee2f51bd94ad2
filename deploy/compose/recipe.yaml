# Small, so that the stack is soon up.
horizon: 12
units: 32
updates: 200
