# Half of the public benchmark leaked into m1's training data. On anything else m1 is a little
# worse, and live users never send the leaked items. Parameters are illustrative.
format: 1
name: benchmark-contamination
description: A benchmark gain comes only from memorised items, which live users never send.
seed: 1

design: {users: 40000, turns: 4}

prompts: [memorised, unseen]

responses:
  wrong: {correct: 0}
  right: {correct: 1}

models:
  m0:
    quality:
      memorised: {wrong: 0.4, right: 0.6}
      unseen: {wrong: 0.4, right: 0.6}
  m1:
    quality:
      memorised: {wrong: 0.02, right: 0.98}
      unseen: {wrong: 0.42, right: 0.58}

users:
  everyone: {sensitivity: 0, opening: unseen}

benchmarks:
  public: {mix: {memorised: 0.5, unseen: 0.5}, size: 4000}
