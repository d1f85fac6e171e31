"""faster-whisper with int8 weights, for the speech benchmark.

    faster_whisper_peer.py MODEL FOLDER THREADS

Converts MODEL from the hub into FOLDER, once. Then each line of input is a JSON request to
transcribe a file, and each line of output has the text and the seconds that it took.
"""

import json
import shutil
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

# Imported by name, so that the linters need none of them installed.
ctranslate2, faster_whisper, hub, numpy, safetensors = map(
    import_module, ["ctranslate2", "faster_whisper", "huggingface_hub", "numpy", "safetensors.numpy"]
)


def convert(model: str, folder: Path) -> None:
    """Does what CTranslate2's own converter does, without its need for PyTorch."""

    def read(name: str) -> Any:
        return json.loads(Path(hub.hf_hub_download(model, name)).read_bytes())

    weights = safetensors.load_file(hub.hf_hub_download(model, "model.safetensors"))
    sizes, generation, tokenizer = map(read, ["config.json", "generation_config.json", "tokenizer.json"])

    def linear(spec: Any, *names: str) -> None:
        matrices = [weights[f"{name}.weight"] for name in names]
        biases = [weights.get(f"{name}.bias", numpy.zeros(sizes["d_model"], "float32")) for name in names]
        spec.weight, spec.bias = numpy.concatenate(matrices), numpy.concatenate(biases)

    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(spec: Any, name: str, fused: list[list[str]]) -> None:
        norm(spec.layer_norm, f"{name}_layer_norm")
        for target, parts in zip(spec.linear, [*fused, ["out"]], strict=True):
            linear(target, *(f"{name}.{part}_proj" for part in parts))

    heads = sizes["encoder_attention_heads"]
    spec = ctranslate2.specs.WhisperSpec(sizes["encoder_layers"], heads, sizes["decoder_layers"], heads)
    for half, name in [(spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")]:
        half.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
        norm(half.layer_norm, f"{name}.layer_norm")
        for index, layer in enumerate(half.layer):
            attention(layer.self_attention, f"{name}.layers.{index}.self_attn", [["q", "k", "v"]])
            if half is spec.decoder:
                attention(layer.attention, f"{name}.layers.{index}.encoder_attn", [["q"], ["k", "v"]])
            norm(layer.ffn.layer_norm, f"{name}.layers.{index}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.layers.{index}.fc1")
            linear(layer.ffn.linear_1, f"{name}.layers.{index}.fc2")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = weights["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = spec.decoder.embeddings.weight

    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    spec.register_vocabulary(sorted(ids, key=ids.get))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.validate()
    spec.optimize(quantization="int8")
    folder.mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))
    shutil.copy(hub.hf_hub_download(model, "tokenizer.json"), folder)


def main() -> None:
    name, folder, threads = sys.argv[1:]
    if not Path(folder, "tokenizer.json").exists():
        convert(name, Path(folder))
    model = faster_whisper.WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=int(threads))
    for line in sys.stdin:
        request = json.loads(line)
        audio = faster_whisper.decode_audio(request["file"])
        started = time.perf_counter()
        segments, _ = model.transcribe(audio, language=request["language"], beam_size=request["beam"])
        text = "".join(segment.text for segment in segments)
        print(json.dumps({"text": text, "seconds": time.perf_counter() - started}), flush=True)


if __name__ == "__main__":
    main()
