"""An adaptation method in one file: linked nodes should agree, at the source's class shares.

`pip install` this folder, and `neighbourly` is a method wherever regraft takes one.
"""

from torch import Tensor, nn

import regraft


def adapt(task: regraft.Task) -> nn.Module:
    one, other = task.edge_index

    def loss(network: nn.Module, step: int) -> Tensor:
        p = network(task.graph).softmax(dim=1)
        agreement = (p[one] * p[other]).sum() / max(len(one), 1)
        imbalance = (p.mean(dim=0) - task.source_shares).abs().sum()
        return imbalance - agreement + task.replay_loss(network, step)

    return task.train(loss, steps=30, learning_rate=0.005)


if __name__ == "__main__":
    regraft.check_method(adapt)
    print("It keeps every promise.")
