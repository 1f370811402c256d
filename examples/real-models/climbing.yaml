# Users open with a product. Every right answer sends them up a tier, and every wrong one down.
# The models have no `quality`, since they are real; see docs/guides/real-models.md.
format: 1
name: climbing
description: Users move up after a right answer, and down after a wrong one.
seed: 1

design: {users: 120, turns: 5}

prompts: [sum, product, long_product]

models:
  small: {}
  large: {}

users:
  pupils:
    sensitivity: 1
    opening: product
    habit: same
    reactions:
      - {when: {prompt: sum, response: correct}, next: product}
      - {when: {prompt: product, response: correct}, next: long_product}
      - {when: {prompt: product, response: incorrect}, next: sum}
      - {when: {prompt: long_product, response: incorrect}, next: product}

benchmarks:
  arithmetic:
    size: 120
    mix: {sum: 0.34, product: 0.33, long_product: 0.33}
