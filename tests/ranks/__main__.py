"""Runs every `check_` function of the other modules on each rank, and names those that pass."""

import emery
from emery import distributed as dist
from tests.ranks import collectives, kmeans, replicas, trainer

CHECKS = {
    name: check
    for module in (collectives, replicas, trainer, kmeans)
    for name, check in vars(module).items()
    if name.startswith("check_")
}

if __name__ == "__main__":
    dist.init_process_group("gloo", init_method="env://")
    for name, check in CHECKS.items():
        emery.manual_seed(0)
        check(dist.get_rank(), dist.get_world_size())
        dist.barrier()
        if dist.get_rank() == 0:
            print(name, flush=True)
    dist.destroy_process_group()
