"""The baseline: a stateless discrete scenario written the ordinary Mesa way.

Agents, a DataCollector, then Parquet. It shares no code with `simulator`.

    python benchmarks/plain_mesa.py SCENARIO.yaml USERS [OUT.parquet]
"""

import sys
from itertools import accumulate

import mesa
import yaml


def choices(distribution):
    if isinstance(distribution, str):
        return [distribution], [1.0]
    return list(distribution), list(accumulate(distribution.values()))


def reactions(scenario, segment):
    """The first matching rule for each prompt and response, looked up once."""
    table = {}
    for prompt in scenario["prompts"]:
        for response in scenario["responses"]:
            for rule in segment["reactions"]:
                when = rule["when"]
                if when.get("prompt", prompt) == prompt and when["response"] == response:
                    table[prompt, response] = choices(rule["next"])
                    break
    return table


class User(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.arm = self.random.choice(model.arms)
        self.next_prompt = self.draw(model.opening)
        self.prompt = self.response = self.score = None

    def draw(self, options):
        return self.random.choices(options[0], cum_weights=options[1])[0]

    def step(self):
        if self.next_prompt == "leave":
            self.remove()
            return
        model = self.model
        self.prompt = self.next_prompt
        self.response = self.draw(model.quality[self.arm][self.prompt])
        self.score = model.scores[self.response]
        if self.random.random() < model.sensitivity:
            self.next_prompt = self.draw(model.reactions[self.prompt, self.response])
        else:
            self.next_prompt = self.draw(model.opening)


class Test(mesa.Model):
    def __init__(self, scenario, users):
        super().__init__(rng=1)
        (segment,) = scenario["users"].values()
        self.arms = list(scenario["models"])
        self.quality = {
            name: {prompt: choices(row) for prompt, row in model["quality"].items()}
            for name, model in scenario["models"].items()
        }
        self.scores = {name: float(row["usable"]) for name, row in scenario["responses"].items()}
        self.sensitivity = segment["sensitivity"]
        self.opening = choices(segment["opening"])
        self.reactions = reactions(scenario, segment)
        self.collector = mesa.DataCollector(
            agent_reporters={name: name for name in ("arm", "prompt", "response", "score")}
        )
        User.create_agents(self, users)

    def step(self):
        self.agents.do("step")
        self.collector.collect(self)


def load(path):
    with open(path, encoding="utf-8") as file:
        return yaml.safe_load(file)


def simulate(scenario, users):
    test = Test(scenario, users)
    for _ in range(scenario["design"]["turns"]):
        test.step()
    return test.collector.get_agent_vars_dataframe()


if __name__ == "__main__":
    log = simulate(load(sys.argv[1]), int(sys.argv[2]))
    if len(sys.argv) > 3:
        log.to_parquet(sys.argv[3])
    print(len(log))
