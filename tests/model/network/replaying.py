"""A plan that runs again replays what it recorded. That must give all that the usual way gives."""

from unittest.mock import patch

import numpy as np

from qmac.model.network import Plan, run_plan
from qmac.model.network.compiled import load_if_worth
from qmac.model.network.group_runner import GroupRunner
from qmac.model.network.routine import Routine


def run(plan, arrays, **flags):
    return run_plan(plan, arrays if len(arrays) > 1 else arrays[0], **flags)


def usual_run(path, arrays, **settings):
    with patch.object(Routine, "replay_at", return_value=None):
        return run(Plan(path, keep_tensors=True, **settings), arrays)


def warm_plan(path, arrays, **settings):
    """It has recorded these shapes."""
    load_if_worth(seconds=10)
    plan = Plan(path, keep_tensors=True, **settings)
    for _ in range(2):
        run(plan, arrays)
    return plan


def watched_run(plan, arrays):
    """The kinds of the nodes that went the usual way, and the run."""
    with patch.object(GroupRunner, "_step", autospec=True, side_effect=GroupRunner._step) as usual:
        ours = run(plan, arrays)
    return [call.args[1].node.kind for call in usual.call_args_list], ours


def require_same(ours, expected):
    for layer, usual in zip(ours.layers, expected.layers, strict=True):
        if layer.operator == "LSTM" and layer.on == "model":  # compiled with its steps
            usual.on = "model"
    assert (ours.layers, ours.differences) == (expected.layers, expected.differences)
    assert ours.tensors.keys() == expected.tensors.keys()
    pairs = [(ours.tensors[index], y) for index, y in expected.tensors.items()]
    for y, usual in (*pairs, *zip(ours.outputs, expected.outputs, strict=True)):
        np.testing.assert_array_equal(y, usual, strict=True)


def run_warm(path, warming, inputs, **settings):
    """As `watched_run`, for a plan that recorded on other values than these `inputs`."""
    usual, ours = watched_run(warm_plan(path, warming, **settings), inputs)
    require_same(ours, usual_run(path, inputs, **settings))
    return usual, ours


def require_replay_to_agree(network, inputs, **settings):
    """It records on the same codes and reals in another order."""
    run_warm(
        network, [x if x.dtype in ("i4", "i8") else np.flip(x) for x in inputs], inputs, **settings
    )
