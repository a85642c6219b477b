"""Loading a Hugging Face language model, in a way that runs none of its code."""

from typing import Any

from neurode.errors import NeurodeError
from neurode.support.extras import import_extra


def load_language_model(name: str, dtype: str = "float32", revision: str = "main") -> tuple[Any, Any]:
    """A model and its tokenizer, from a folder or the hub. Only safetensors; "auto" keeps their dtype."""
    import_extra("torch", "torch")
    transformers = import_extra("transformers", "torch")
    damaged = import_extra("safetensors", "torch").SafetensorError
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, revision=revision, use_safetensors=True, trust_remote_code=False, dtype=dtype
        )
    except (OSError, ValueError, damaged) as error:
        raise NeurodeError(
            f"{name!r} is not a causal language model in safetensors, in a folder or on the hub: "
            f"{str(error).splitlines()[0]}"
        ) from error
    return model, tokenizer
