"""In float32 each model equals transformers', on tiny random checkpoints and on the real ones."""

import jax
import numpy as np
import pytest
from tiny_models import pictures, write_detr, write_resnet, write_siglip

from jaxdet.models import DETR
from jaxdet.models.detr import load_detr
from jaxdet.models.hub import WeightsUnavailable
from jaxdet.models.pixels import resize
from jaxdet.models.resnet import RESNET50, load_resnet
from jaxdet.models.siglip import SIGLIP, load_image_tower
from jaxdet.models.siglip_text import load_text_embedder
from jaxdet.synthetic import street

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TOLERANCE = 1e-3
RESNET18 = "timm/resnet18.a1_in1k"
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def loaded(load, model):
    try:
        return load(model, dtype="float32")
    except WeightsUnavailable as error:
        pytest.skip(str(error))


def run(model, images):
    return jax.jit(lambda model, images: model(images))(model, images)


def normalised(images, mean, std):
    return torch.from_numpy((images / 255 - mean) / std).float().permute(0, 3, 1, 2)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.numpy(), atol=TOLERANCE, rtol=0)


def assert_same_maps(ours, theirs):
    for our_map, their_map in zip(ours, theirs, strict=True):
        assert_close(our_map, their_map.permute(0, 2, 3, 1))


def assert_same_detections(ours, theirs):
    centre, size = theirs.pred_boxes.split(2, -1)
    assert_close(ours.xyxy, torch.cat([centre - size / 2, centre + size / 2], -1))
    assert_close(ours.scores, theirs.logits.softmax(-1)[..., :-1])


@pytest.mark.parametrize("kind", ["basic", "bottleneck", "real"])
def test_resnet(kind, tmp_path):
    model, images = RESNET50 if kind == "real" else write_resnet(tmp_path, kind), pictures(2, 67, 90)
    ours = run(loaded(load_resnet, model), images)
    theirs = transformers.ResNetModel.from_pretrained(model)(normalised(images, *IMAGENET), output_hidden_states=True)
    assert_same_maps(ours.maps, theirs.hidden_states[1:])
    assert_close(ours.pooled, theirs.pooler_output.flatten(1))


def test_resnet_from_timm():
    images = pictures(1, 64, 97)
    ours = run(loaded(load_resnet, RESNET18), images)
    theirs = pytest.importorskip("timm").create_model(f"hf_hub:{RESNET18}", pretrained=True, features_only=True)
    assert_same_maps(ours.maps, theirs.eval()(normalised(images, *IMAGENET))[1:])


def test_tiny_detr_also_as_transformers_saves_it(tmp_path):
    images = pictures(2, 70, 131)
    reference = transformers.DetrForObjectDetection.from_pretrained(write_detr(tmp_path))
    theirs = reference(normalised(images, *IMAGENET))
    assert_same_detections(run(load_detr(tmp_path, dtype="float32"), images), theirs)
    for original in (True, False):
        folder = tmp_path / str(original)
        reference.save_pretrained(folder, save_original_format=original)
        transformers.DetrImageProcessor().save_pretrained(folder)
        assert_same_detections(run(load_detr(folder, dtype="float32"), images), theirs)


def test_dilated_detr_on_a_timm_backbone(tmp_path):
    pytest.importorskip("timm")
    torch.manual_seed(0)
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5}
    config = transformers.DetrConfig(backbone="resnet18", dilation=True, **sizes)
    reference = transformers.DetrForObjectDetection(config).eval()
    reference.save_pretrained(tmp_path)
    transformers.DetrImageProcessor().save_pretrained(tmp_path)
    images = pictures(1, 64, 96)
    ours, pixels = run(load_detr(tmp_path, dtype="float32"), images), normalised(images, *IMAGENET)
    assert ours.maps[-1].shape[1:3] == (4, 6)
    assert_same_maps(ours.maps, reference.model.backbone.model(pixels))
    assert_same_detections(ours, reference(pixels))


def test_real_detr_from_the_frame_on():
    model, frame, size = loaded(load_detr, DETR), street(1).frames[0], {"height": 224, "width": 288}
    processor = transformers.AutoImageProcessor.from_pretrained(DETR, backend="pil")
    theirs = transformers.DetrForObjectDetection.from_pretrained(DETR)(
        **processor(frame, size=size, return_tensors="pt")
    )
    assert_same_detections(run(model, resize(frame, (224, 288))[None]), theirs)
    assert model.class_names[1] == "person"
    assert len(model.class_names) == 80


def test_tiny_siglip(tmp_path):
    images, ids = pictures(2, 32, 32), torch.tensor([[3, 4, 5, 1, 0, 0, 0, 0], [6, 2, 1, 0, 0, 0, 0, 0]])
    reference = transformers.SiglipModel.from_pretrained(write_siglip(tmp_path))
    theirs = reference(input_ids=ids, pixel_values=normalised(images, 0.5, 0.5))
    ours, embed = run(load_image_tower(tmp_path, dtype="float32"), images), loaded(load_text_embedder, tmp_path)
    texts = embed(["A red Car", "dog zebra"])
    assert_close(ours.embedding, theirs.image_embeds)
    assert_close(ours.tokens.reshape(2, 16, -1), theirs.vision_model_output.last_hidden_state)
    assert_close(texts, theirs.text_embeds)


@pytest.mark.parametrize("model", [SIGLIP, "google/siglip-base-patch16-224"])
def test_real_siglip_from_the_frame_and_the_words_on(model):
    tower, embed, frame = loaded(load_image_tower, model), loaded(load_text_embedder, model), street(1).frames[0]
    texts = ["People, walking!  in Zürich", "", "very " * 100]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    ids = tokenizer([text.lower() for text in texts], padding="max_length", max_length=64, truncation=True).input_ids
    assert [embed.tokenise(text).tolist() for text in texts] == ids
    pixels = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")(frame, return_tensors="pt")
    theirs = transformers.SiglipModel.from_pretrained(model)(input_ids=torch.tensor(ids[:1]), **pixels)
    assert_close(run(tower, tower.prepare(frame)[None]).embedding, theirs.image_embeds)
    assert_close(embed(texts[:1]), theirs.text_embeds)
