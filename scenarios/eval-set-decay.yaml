# The benchmark was a fair sample of production in episode 1. Users then take up agentic work,
# whichever model they have, and m1 is better only at chat. Parameters are illustrative.
format: 1
name: eval-set-decay
description: Production's mix drifts away from a frozen benchmark until the benchmark picks the wrong model.
seed: 1

design: {users: 20000, turns: 3, episodes: 12}

prompts: [chat, agentic]

responses:
  failed: {solved: 0}
  solved: {solved: 1}

models:
  m0:
    quality:
      chat: {failed: 0.3, solved: 0.7}
      agentic: {failed: 0.35, solved: 0.65}
  m1:
    quality:
      chat: {failed: 0.18, solved: 0.82}
      agentic: {failed: 0.55, solved: 0.45}

users:
  everyone:
    sensitivity: 0
    opening: {chat: 0.9, agentic: 0.1}
    states:
      chatting: {share: 1, drift: {chatting: 0.8, delegating: 0.2}}
      delegating: {opening: {chat: 0.2, agentic: 0.8}}

benchmarks:
  frozen: {mix: {chat: 0.9, agentic: 0.1}, size: 5000}
