"""Every row of the tables, in order. These modules import no library but NumPy until it is used."""

from bench.workloads import epoch, estimators, footprint, networks, ops, transformers

WORKLOADS = {
    workload.name: workload
    for module in (ops, transformers, networks, epoch, estimators, footprint)
    for workload in module.WORKLOADS
}
