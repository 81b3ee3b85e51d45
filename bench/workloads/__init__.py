"""Every row of the tables, in order. These modules import no library but NumPy until it is used."""

from bench.workloads import (
    agents,
    command,
    decomposition,
    density,
    epoch,
    estimators,
    few_labels,
    footprint,
    generation,
    hierarchies,
    images,
    kernel_methods,
    kmeans,
    linear_models,
    networks,
    ops,
    sound,
    tokens,
    transformers,
    trees,
    word_counts,
    word_vectors,
)

WORKLOADS = {
    workload.name: workload
    for module in (
        ops,
        transformers,
        networks,
        generation,
        epoch,
        estimators,
        kmeans,
        decomposition,
        linear_models,
        kernel_methods,
        trees,
        few_labels,
        hierarchies,
        density,
        word_counts,
        word_vectors,
        images,
        tokens,
        sound,
        agents,
        command,
        footprint,
    )
    for workload in module.WORKLOADS
}
