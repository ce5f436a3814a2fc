"""Finding a checkpoint's files: in a local folder, in the Hugging Face cache, or by downloading them."""

from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors, utils

from jaxdet.errors import JaxdetError

_CONNECT_SECONDS = 10


class WeightsUnavailable(JaxdetError):
    """A model that is not in the cache and cannot be downloaded."""


def model_file(model: str | Path, name: str) -> Path:
    """The file `name` of a model folder or Hub repository. The network is used only if it is not cached."""
    if Path(model).is_dir():
        if not Path(model, name).is_file():
            raise JaxdetError(f"{model}: this model folder has no {name}")
        return Path(model, name)
    unknown = f"{model}: no such folder, and no public model of that name on the Hugging Face Hub"
    if isinstance(model, Path) or Path(model).exists():
        raise JaxdetError(f"{model}: not a model folder")
    try:
        utils.validate_repo_id(model)
    except errors.HFValidationError:
        raise JaxdetError(unknown) from None
    if isinstance(cached := hub.try_to_load_from_cache(model, name), str):
        return Path(cached)
    try:
        # One attempt first: with no network, the download itself would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=_CONNECT_SECONDS)
        return Path(hub.hf_hub_download(model, name))
    except errors.RepositoryNotFoundError:
        raise WeightsUnavailable(unknown) from None
    except errors.RemoteEntryNotFoundError:
        raise WeightsUnavailable(f"{model}: the Hugging Face Hub has no {name} under that name") from None
    except Exception as error:  # The transports under the Hub's client share no base class of errors.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise WeightsUnavailable(f"{model}: {name} is not cached and could not be downloaded ({cause})") from error
