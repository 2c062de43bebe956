import pytest
import torch
import torch.nn.functional as F

from vitbook.tasks.classify import Classification


@pytest.mark.parametrize("mixup", [0.0, 0.8])
def test_the_labels_are_mixed_as_the_images_were(mixup):
    # Image i is lit in pixel i alone, so what the model receives is the right soft label.
    labels = torch.tensor([3, 0, 4, 1, 2])
    images, logits, seen = (255 * F.one_hot(labels)).byte().view(5, 1, 1, 5), torch.randn(5, 5), []

    def model(inputs):
        seen.append(inputs.flatten(1) / 2 + 0.5)
        return logits

    loss = Classification(label_smoothing=0.1, mixup=mixup).loss(model, images, labels)
    targets = 0.9 * seen[0] + 0.1 / 5
    torch.testing.assert_close(loss, -(targets * logits.log_softmax(1)).sum(1).mean())
    assert (seen[0].max(1).values.min() < 1) == bool(mixup)


def test_totals_are_sums_on_untouched_images():
    images = torch.tensor([[255, 0], [255, 0], [0, 255]], dtype=torch.uint8).view(3, 1, 1, 2)
    totals = Classification(label_smoothing=0.5, mixup=1).totals(
        torch.nn.Flatten(), images, torch.tensor([0, 1, 1])
    )
    assert totals["accuracy"] == 2
    torch.testing.assert_close(totals["loss"], F.softplus(torch.tensor([-2.0, 2.0, -2.0])).sum())
