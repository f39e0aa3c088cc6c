"""Tests on small encoders with random weights, loaded from local directories."""

import os

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from polycue.errors import InputError
from polycue.features import pretrained
from polycue.track import Frames

SAMPLES = np.random.default_rng(0).normal(size=16_000).astype(np.float32) / 10
SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION_SIZES = SIZES | {"image_size": 224, "patch_size": 32}


def save_encoder(directory, model, processor):
    model.save_pretrained(directory)
    processor.save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="module")
def whisper():
    torch.manual_seed(0)
    sizes = {
        f"{part}_{name}": size
        for part in ("encoder", "decoder")
        for name, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 8}.items()
    }
    config = transformers.WhisperConfig(d_model=8, max_source_positions=50, **sizes)
    return transformers.WhisperModel(config).eval()


def test_whisper_layers_match_encoder_forward(whisper):
    log_mel = torch.randn(1, 80, 100)
    with torch.no_grad():
        last_layer = pretrained._compute_whisper_layers(whisper.encoder, log_mel)[-1]
        expected = whisper.encoder(log_mel).last_hidden_state
        torch.testing.assert_close(whisper.encoder.layer_norm(last_layer), expected)


def test_speech_states_are_timed_from_start(whisper, tmp_path):
    name = save_encoder(tmp_path, whisper, transformers.WhisperFeatureExtractor())
    track = pretrained.encode_speech(name, SAMPLES, 3.0)
    assert track.values.shape == (50, 8)
    assert track.times == pytest.approx(3 + np.arange(50) / 50)


def test_images_are_encoded_four_times_per_second(tmp_path):
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
    model = transformers.Dinov2Model(config)
    name = save_encoder(tmp_path, model, transformers.BitImageProcessorPil())
    images = np.random.default_rng(0).integers(256, size=(20, 32, 32), dtype=np.uint8)
    extract_chunk = pretrained.create_image_encoder_extractor(name)
    track = extract_chunk(Frames(np.arange(20) / 20, images, np.ones(20, bool)))
    assert np.flatnonzero(np.diff(track.values, axis=0).any(axis=1)).tolist() == [4, 9, 14]


def test_directory_without_model_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="pretrained: cannot load"):
        pretrained.encode_speech(str(tmp_path), SAMPLES, 0)


def encode_images(name, images, **options):
    frames = Frames(np.arange(len(images)), np.array(images), np.ones(len(images), bool))
    return pretrained.create_image_encoder_extractor(name, **options)(frames).values


def save_image_encoder(directory, model_type):
    processor_name, options = {
        "dinov2": ("Bit", VISION_SIZES),
        "resnet": ("ConvNext", {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]}),
        "vit_mae": ("ViT", VISION_SIZES),
        "clip": ("CLIP", {"vision_config": VISION_SIZES, "text_config": SIZES}),
        "siglip": ("Siglip", {"vision_config": VISION_SIZES, "text_config": SIZES}),
    }[model_type]
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(model_type, **options)
    )
    processor_class = getattr(transformers, f"{processor_name}ImageProcessorPil")
    processor_options = {"size": {"shortest_edge": 64}} if model_type == "resnet" else {}
    return save_encoder(directory, model, processor_class(**processor_options))


def draw_images_with_edge_change():
    """Return a 96 × 72 image twice, and then with its leftmost columns changed."""
    images = np.random.default_rng(0).integers(256, size=(1, 72, 96), dtype=np.uint8).repeat(3, 0)
    images[2, :, :4] = 255
    return images


@pytest.mark.parametrize("model_type", ["dinov2", "resnet", "vit_mae", "clip", "siglip"])
def test_image_encoder_is_deterministic_and_sees_image_edge(tmp_path, model_type):
    name = save_image_encoder(tmp_path, model_type)
    first, repeated, changed = encode_images(name, draw_images_with_edge_change())
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, changed)


def test_center_crop_of_released_models_hides_image_edge(tmp_path):
    name = save_image_encoder(tmp_path, "dinov2")
    first, _, changed = encode_images(name, draw_images_with_edge_change(), center_crop=True)
    assert np.array_equal(first, changed)


def remove_weight(directory, key):
    weights = load_file(directory / "model.safetensors")
    save_file({k: v for k, v in weights.items() if k != key}, directory / "model.safetensors")


def test_only_missing_weights_in_use_are_rejected_by_name(tmp_path):
    name, images = save_image_encoder(tmp_path, "dinov2"), draw_images_with_edge_change()
    expected = encode_images(name, images)
    remove_weight(tmp_path, "embeddings.mask_token")
    assert np.array_equal(encode_images(name, images, revision="sha256:1"), expected)
    remove_weight(tmp_path, "encoder.layer.0.norm1.weight")
    with pytest.raises(InputError, match=r"lacks 2 weights: .*norm1\.weight"):
        encode_images(name, images, revision="sha256:2")


@pytest.mark.parametrize("model_type", ["wav2vec2", "wav2vec2-bert"])
def test_speech_encoder_gives_state_every_20_ms(tmp_path, model_type):
    if model_type == "wav2vec2":
        options = {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}
        processor = transformers.Wav2Vec2FeatureExtractor()
    else:
        options, processor = {}, transformers.SeamlessM4TFeatureExtractor()
    config = transformers.AutoConfig.for_model(model_type, **SIZES, **options)
    name = save_encoder(tmp_path, transformers.AutoModel.from_config(config), processor)
    track = pretrained.encode_speech(name, SAMPLES, 0.0)
    assert track.values.shape == (49, 8)
    assert track.times == pytest.approx(np.arange(49) / 50, abs=0.02)


@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_audio_spectrogram_transformer_is_rejected(tmp_path):
    model = transformers.ASTModel(transformers.ASTConfig(**SIZES))
    name = save_encoder(tmp_path, model, transformers.ASTFeatureExtractor())
    with pytest.raises(InputError, match="audio-spectrogram-transformer, which is not supported"):
        pretrained.encode_speech(name, SAMPLES, 0.0)


def test_hub_model_without_safetensors_requests_no_conversion(tmp_path, monkeypatch):
    requests = []
    monkeypatch.setattr(os, "environ", {"HF_HOME": str(tmp_path)})
    monkeypatch.setattr(transformers.AutoImageProcessor, "from_pretrained", lambda *_, **__: None)
    monkeypatch.setattr(
        transformers.AutoModel,
        "from_pretrained",
        lambda name, **_: transformers.modeling_utils._get_resolved_checkpoint_files(
            name, None, None, True, None, False
        ),
    )
    monkeypatch.setattr("transformers.modeling_utils.cached_file", lambda *_, **__: None)
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *args, **_: requests.append(args)
    )
    with pytest.raises(InputError, match="safetensors"):
        pretrained.create_image_encoder_extractor("lab/pickled-encoder")
    assert not requests
