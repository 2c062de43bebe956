"""Looking inside a ViT, and testing what is seen there."""

from vitbook.interpret.faithfulness import classify_from, deletion_curve, randomised, rank_correlation
from vitbook.interpret.maps import attention_distance, attention_maps, class_attention, rollout
from vitbook.interpret.scores import patch_scores, relevance
from vitbook.interpret.tables import filter_components, position_similarity

__all__ = [
    "attention_distance", "attention_maps", "class_attention", "classify_from", "deletion_curve",
    "filter_components", "patch_scores", "position_similarity", "randomised", "rank_correlation", "relevance",
    "rollout",
]  # fmt: skip
