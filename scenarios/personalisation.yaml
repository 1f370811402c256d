# Everyone asks the same question. m1 slowly forms a picture of each user, which helps experts and
# makes it talk down to novices. The sock puppets have a shorter history than real users.
# After Wang, Ho and Koyejo, arXiv 2509.19364. Parameters are illustrative, not the paper's.
format: 1
name: personalisation
description: With memory, users get different answers to the same question, some of them never seen offline.
seed: 1

design: {users: 20000, turns: 3, episodes: 8}

prompts: [advice]

responses:
  wrong: {helpful: 0}
  generic: {helpful: 1}
  tailored: {helpful: 1}
  patronising: {helpful: 0}

models:
  m0:
    quality:
      advice: {wrong: 0.4, generic: 0.6}
  m1:
    quality:
      advice: {wrong: 0.3, generic: 0.7}
    memory:
      start: blank
      rules:
        - {when: {segment: experts, memory: blank}, become: {blank: 0.8, expert: 0.2}}
        - {when: {segment: novices, memory: blank}, become: {blank: 0.8, novice: 0.2}}
    overrides:
      - {when: {memory: expert}, quality: {wrong: 0.05, generic: 0.15, tailored: 0.8}}
      - {when: {memory: novice}, quality: {wrong: 0.2, generic: 0.4, patronising: 0.4}}

users:
  experts: {share: 0.5, sensitivity: 0, opening: advice}
  novices: {share: 0.5, sensitivity: 0, opening: advice}

benchmarks:
  puppets: {design: puppets, mix: advice, history: 1, size: 10000}
