"""DDP and FSDP2 train to the losses that they reach on Gloo."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

STEPS = 8

pytestmark = pytest.mark.calls(STEPS)


def make_model(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(16, 63), nn.Tanh(), nn.Linear(63, 63), nn.Tanh(), nn.Linear(63, 1))


def train(model, clip=None):
    """Each rank has data of its own, so its losses depend on the gradients of the others."""
    inputs = torch.randn(32, 16, generator=torch.Generator().manual_seed(dist.get_rank()))
    inputs = inputs.to(next(model.parameters()).device)
    targets = inputs[:, :4].sum(1, keepdim=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs).float(), targets)
        loss.backward()
        if clip:
            assert nn.utils.clip_grad_norm_(model.parameters(), clip).full_tensor() > clip
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def ddp(group, hook=None, state=None, device="cpu", **options):
    # The ranks start from different weights, which DDP must replace with those of rank 0.
    model = DistributedDataParallel(make_model(dist.get_rank()).to(device), process_group=group, **options)
    if hook:
        model.register_comm_hook(state or group, hook)
    return train(model)


def power_sgd(group):
    state = powerSGD_hook.PowerSGDState(group, matrix_approximation_rank=2, start_powerSGD_iter=2)
    return ddp(group, powerSGD_hook.powerSGD_hook, state)


def fsdp(group, dtype=None, clip=None, device="cpu"):
    model = make_model(0)
    for module in (*model[::2], model):
        fully_shard(module, mesh=DeviceMesh.from_group(group, device), mp_policy=MixedPrecisionPolicy(dtype))
    return train(model, clip)


# How to train, and the relative error that rounding explains.
RECIPES = {
    "ddp": (ddp, 1e-5),
    "ddp in several buckets": (
        lambda group: ddp(group, bucket_cap_mb=0.002, gradient_as_bucket_view=True),
        1e-5,
    ),
    "ddp finding unused parameters": (lambda group: ddp(group, find_unused_parameters=True), 1e-5),
    "ddp with a static graph": (lambda group: ddp(group, static_graph=True), 1e-5),
    "ddp with fp16 compression": (lambda group: ddp(group, default_hooks.fp16_compress_hook), 2e-3),
    "ddp with PowerSGD": (power_sgd, 1e-4),
    "fsdp2": (fsdp, 1e-5),
    "fsdp2 in bf16": (lambda group: fsdp(group, dtype=torch.bfloat16), 2e-2),
}
# In PyTorch 2.8 this fails on Gloo itself.
if torch.__version__ >= "2.9":
    RECIPES["fsdp2 with clipping"] = (lambda group: fsdp(group, clip=0.5), 1e-5)


@pytest.mark.parametrize("recipe", RECIPES)
def test_training_gives_the_losses_of_gloo(group, gloo, recipe):
    run, tolerance = RECIPES[recipe]
    # In PyTorch 2.8, Gloo's reduce_scatter gives FSDP2 a sum where it asks for a mean.
    gloo_is_wrong = torch.__version__ < "2.9" and recipe.startswith("fsdp2")
    expected = ddp(gloo) if gloo_is_wrong else run(gloo)
    losses = run(group)
    assert_close(losses, expected, rtol=tolerance, atol=0)
    assert losses[-1] < 0.9 * losses[0]
