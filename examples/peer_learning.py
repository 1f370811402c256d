"""Users who hear from a peer, in either arm, that analysis works. This biases the A/B test.

simulator run examples/peer_learning.yaml --agents examples/peer_learning.py
"""

import simulator


class PeerLearner(simulator.UserAgent):
    convinced = False

    def opening(self):
        peer = self.random.choice(self.model.users)
        if self.convinced or peer.convinced:
            return "analysis"
        return super().opening()

    def react(self, prompt, response):
        if response == "analysed":
            self.convinced = True
        return super().react(prompt, response)
