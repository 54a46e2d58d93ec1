"""The connected components of a graph whose links may not fit in one task."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from scipy import sparse

from textcat_spark.core.arrays import run_bounds
from textcat_spark.core.parts import BUCKET_BYTES, Parts

LINK = np.dtype([("node", np.uint64), ("other", np.uint64)])


def links_between(nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The distinct links, in order, without those of a node to itself."""
    order = np.lexsort((others, nodes))
    order = order[nodes[order] != others[order]]
    order = order[run_bounds(nodes[order], others[order])[:-1]]
    links = np.empty(len(order), LINK)
    links["node"], links["other"] = nodes[order], others[order]
    return links


def to_least_nodes(links: Parts[np.ndarray], caches: ExitStack) -> Parts[np.ndarray]:
    """A link from each node to the least of its component, unless it is that one. A link may come more than once.

    Each round gives a task all the links of some nodes, and it replaces each component that it sees by a star.
    A chain of n nodes takes about log n rounds.
    """
    links = caches.enter_context(links.cached())
    n_bytes = links.map(lambda batch: batch.nbytes).fold(0, int.__add__)
    if n_bytes <= BUCKET_BYTES:
        return links.gather(lambda batches: _stars(np.concatenate(batches)))
    while True:
        around = links.flat_map(_both_ways).reduce_by_key(lambda batch: batch["node"], _distinct, 2 * n_bytes)
        around = caches.enter_context(around.cached())
        if around.map(_are_stars).fold(True, min):
            return links
        links = around.map(_stars)


def _both_ways(links: np.ndarray) -> Iterator[np.ndarray]:
    yield links
    yield links_between(links["other"], links["node"])


def _distinct(batches: list[np.ndarray]) -> np.ndarray:
    links = np.concatenate(batches)
    return links_between(links["node"], links["other"])


def _are_stars(links: np.ndarray) -> bool:
    """Whether every node that has a lesser neighbour has no other."""
    nodes, degrees = np.unique(links["node"], return_counts=True)
    return not np.isin(nodes[degrees > 1], links["node"][links["other"] < links["node"]]).any()


def _stars(links: np.ndarray) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components  # slow to import, and most tasks do not need it

    nodes, ends = np.unique([links["node"], links["other"]], return_inverse=True)
    graph = sparse.coo_array((np.ones(len(links), bool), tuple(ends.reshape(2, -1))), shape=(len(nodes),) * 2)
    components = connected_components(graph, directed=False)[1]
    return links_between(nodes, nodes[np.unique(components, return_index=True)[1]][components])
