# Users open with a product. A right answer sends them up a tier for good, and a wrong one down.
# The models have no `quality`, since they are real; see docs/guides/real-models.md.
format: 1
name: settling
description: Users stay in the tier that their first answer sends them to.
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
      - {when: {prompt: product, response: correct}, next: long_product}
      - {when: {prompt: product, response: incorrect}, next: sum}

benchmarks:
  arithmetic:
    size: 120
    mix: {sum: 0.34, product: 0.33, long_product: 0.33}
