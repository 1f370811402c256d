# Feedback is the user's sensitivity times the model's 0.8: here 0, 0.6, 1 and 1.2.
# The variance of a user's mean falls as 1/turns below 1, grows linearly at 1,
# and grows exponentially above.
format: 1
name: linear-sweep
description: Longer conversations shrink the variance under weak feedback, and inflate it at feedback 1 and beyond.
kind: linear
seed: 1

design:
  users: 20000
  turns: 20

models:
  m0: {intercept: 0.0, sensitivity: 0.8, noise: 1.0}
  m1: {intercept: 0.2, sensitivity: 0.8, noise: 1.0}

users:
  everyone: {intercept: 0.0, sensitivity: 0.75, noise: 1.0}

sweep:
  vary:
    design.turns: [1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50]
    users.everyone.sensitivity: [0, 0.75, 1.25, 1.5]
