"""Every row of the tables, in order. These modules import no library but NumPy until it is used."""

from bench.workloads import estimators, footprint, ops, recurrent, training

WORKLOADS = {
    workload.name: workload
    for module in (ops, training, recurrent, estimators, footprint)
    for workload in module.WORKLOADS
}
