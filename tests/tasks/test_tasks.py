"""What every task must do. A new one is tested by adding an example graph of it."""

import numpy as np
import pytest
import torch

from regraft.graphs.graph import NO_LABEL
from regraft.tasks import TASKS, task_of
from regraft.tasks.metrics import score
from tests.graph_sets.data import FEW
from tests.support import steady

EXAMPLES = {"nodes": steady(nodes=60), "graphs": FEW}


@pytest.fixture(params=TASKS)
def posed(request):
    return TASKS[request.param], EXAMPLES[request.param]


def test_a_graph_poses_its_task(posed):
    task, graph = posed
    assert task_of(graph) is task and TASKS[task.name] is task


def test_right_logits_have_a_lower_loss_and_higher_scores_than_wrong_ones(posed):
    task, graph = posed
    targets = torch.tensor(graph.y)
    right = torch.eye(3)[targets]
    assert task.loss(right, targets) < task.loss(-right, targets)
    for metric in task.metrics:
        scores = [score(metric, task.outputs(one).numpy(), graph.y) for one in (right, -right)]
        assert scores[0] == 1 > scores[1]


def test_an_item_without_a_target_plays_no_part_in_the_loss(posed):
    task, logits = posed[0], torch.tensor([[1.0, 0], [0, 9]])
    loss = task.loss(logits, torch.tensor([0, NO_LABEL]))
    assert loss.item() == pytest.approx(np.log1p(np.exp(-1)))


def test_pooling_undoes_spreading_over_nodes(posed):
    task, graph = posed
    by_item = np.arange(graph.num_items, dtype=np.float32)
    nodes, by_node = task.as_nodes(graph, by_item)
    rows, pooling = torch.tensor(by_node)[:, None], task.pooling(graph, torch.device("cpu"))
    assert nodes.num_items == graph.num_nodes
    np.testing.assert_allclose((pooling.mean(rows) if pooling else rows)[:, 0], by_item, atol=1e-4)


def test_a_selection_holds_the_first_items_that_fit(posed):
    task, graph = posed
    chosen = task.select(graph, np.arange(graph.num_items)[::-1], graph.num_nodes // 2)
    assert 0 < chosen.num_nodes <= graph.num_nodes // 2 and task_of(chosen) is task
    np.testing.assert_array_equal(chosen.y, graph.y[-chosen.num_items :])
