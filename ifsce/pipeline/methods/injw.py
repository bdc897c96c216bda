"""INJW, the improved NJW algorithm: Nyström blocks of a cosine similarity, then affinity propagation."""

from ifsce.pipeline.baselines.cosine import cosine_blocks, propagated
from ifsce.pipeline.methods._baselines import on_points, points_stage, space_of
from ifsce.pipeline.stages import Method, Stage
from ifsce.settings import Settings


def declare(settings: Settings) -> Method:
    options = {"space": space_of(settings), "landmarks": settings.landmarks, "seed": settings.seed}
    blocks = Stage("nystrom", cosine_blocks, (points_stage(settings, any_k=True),), options)
    return on_points(settings, propagated, blocks, k=settings.k, max_k=None if settings.k else settings.max_k)
