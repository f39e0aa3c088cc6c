# The gesture forecasting paper's networks: absolute values as inputs and outputs, 10 hidden units
# and 25 context units. With two trackers and rotation matrices, each horizon's layer sizes are
# 25x10x24, 250x10x24 and 25x25x10x24. List the networks under your forecast task's `models`.
models:
  single: {hidden: 10, relative: false, epochs: 100, rate: 0.02}
  buffered: {hidden: 10, steps: 10, relative: false, epochs: 100, rate: 0.02}
  context: {hidden: 10, context: 25, relative: false, epochs: 100, rate: 0.02}
  spaced: {hidden: 10, relative: false, epochs: 100, rate: 0.02}
  focused: {hidden: 10, context: 25, relative: false, epochs: 100, rate: 0.02}
