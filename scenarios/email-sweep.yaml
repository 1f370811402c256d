# The email-writing example, over users' sensitivity and the share of difficult
# openers. m1's advantage on those openers has to outweigh the harder requests
# that its excellent answers invite.
format: 1
name: email-sweep
description: How sensitive users must be, and how few must open with a difficult request, for the better model to lose.
seed: 1

design:
  users: 20000
  turns: 2

analysis:
  metric: usable
  weighting: turn

prompts: [routine, difficult]

responses:
  unusable: {usable: 0}
  generic: {usable: 1}
  excellent: {usable: 1}

models:
  m0:
    quality:
      routine: {unusable: 0.1, generic: 0.8, excellent: 0.1}
      difficult: {unusable: 0.7, generic: 0.3}
  m1:
    quality:
      routine: {unusable: 0.1, generic: 0.1, excellent: 0.8}
      difficult: {unusable: 0.3, generic: 0.7}

users:
  writers:
    sensitivity: 1.0
    opening: routine
    reactions:
      - {when: {response: unusable}, next: leave}
      - {when: {response: generic}, next: routine}
      - {when: {response: excellent}, next: difficult}

benchmarks:
  balanced:
    mix: {routine: 0.5, difficult: 0.5}
    size: 2000

sweep:
  vary:
    users.writers.sensitivity: 0:1:21
    users.writers.opening.difficult: 0:0.3:31
