"""Every row of the tables, in order. These modules import no library but NumPy until it is used."""

from bench.workloads import estimators, footprint, ops, recurrent, training, transformers

WORKLOADS = {
    workload.name: workload
    for module in (ops, training, recurrent, transformers, estimators, footprint)
    for workload in module.WORKLOADS
}
