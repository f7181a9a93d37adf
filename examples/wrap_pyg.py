"""Train a PyTorch Geometric model as you always do, then let regraft adapt and teach it."""

import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN
from torch_geometric.utils import stochastic_blockmodel_graph

import regraft

torch.manual_seed(0)
class_means = 0.4 * torch.randn(3, 16)


def graph(drift: float) -> Data:
    """Stands in for your own data: three communities, whose features can drift."""
    y = torch.arange(3).repeat_interleave(500)
    edge_index = stochastic_blockmodel_graph([500] * 3, 0.001 + 0.009 * torch.eye(3))
    x = class_means[y] + torch.randn(len(y), 16) + drift * (class_means[0] - class_means[1])
    held_out = torch.rand(len(y)) < 0.3
    return Data(x=x, edge_index=edge_index, y=y, train_mask=~held_out, val_mask=held_out)


source, june, july = graph(drift=0), graph(drift=0.5), graph(drift=0.6)
gcn = GCN(16, 32, num_layers=2, out_channels=3, dropout=0.5)
optimiser = torch.optim.Adam(gcn.parameters(), 0.01, weight_decay=5e-4)
for _ in range(60):
    optimiser.zero_grad()
    scores = gcn(source.x, source.edge_index)[source.train_mask]
    torch.nn.functional.cross_entropy(scores, source.y[source.train_mask]).backward()
    optimiser.step()

model = regraft.wrap(gcn, source)


def score_july(when: str) -> None:
    print(f"July, {when}: {(model.predict(july).labels == july.y.numpy()).mean():.1%} accurate")


score_july("as trained")
print(model.adapt(june).reason)  # it reads no label
score_july("after adapting to June")
audited = torch.randperm(june.num_nodes)[:150]
model.add_labels(june.y[audited], ids=audited)
print(model.rerun().reason)
score_july("after learning from an audit of June")
model.save("communities.regraft")  # for `regraft serve communities.regraft`
