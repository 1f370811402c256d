# Excellent answers draw harder prompts, as in email-reversal. Here m1's lead on every type is
# more than that shift in the mix could cancel. Parameters are illustrative.
format: 1
name: rankings-agree
description: The new model's lead is too large for any shift in prompts to cancel, so the benchmark is enough.
seed: 1

design: {users: 20000, turns: 5}

prompts: [routine, difficult]

responses:
  unusable: {usable: 0}
  generic: {usable: 1}
  excellent: {usable: 1}

models:
  m0:
    quality:
      routine: {unusable: 0.25, generic: 0.65, excellent: 0.1}
      difficult: {unusable: 0.45, generic: 0.45, excellent: 0.1}
  m1:
    quality:
      routine: {unusable: 0.1, generic: 0.3, excellent: 0.6}
      difficult: {unusable: 0.3, generic: 0.3, excellent: 0.4}

users:
  writers:
    sensitivity: 0.5
    opening: {routine: 0.8, difficult: 0.2}
    reactions:
      - {when: {response: excellent}, next: difficult}

benchmarks:
  typical: {mix: {routine: 0.8, difficult: 0.2}, size: 4000}
