"""List prices of model calls, from the table that ships inside genai-prices.

The table is slow to load, so that waits until a call needs it. Its own `calc_price` costs more
than reading a whole span, so only the rates are taken from it.
"""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_LONGEST_NAME = 256
_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "requests_kcount")


def list_price(
    model: str,
    provider: str | None,
    when_ns: int,
    *,
    input_tokens: int,
    output_tokens: int,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
) -> float | None:
    """The price in US dollars on that day, or None if it is not known."""
    uncached = input_tokens - cache_read_tokens - cache_write_tokens
    if uncached < 0 or len(model) + len(provider or "") > _LONGEST_NAME:
        return None
    if (rates := _rates(model, provider, when_ns // (60 * 10**9))) is None:
        return None
    base, tiered = rates
    if tiered:
        base = base | {key: _tier(price, input_tokens) for key, price in tiered.items()}
    input_rate = base.get("input_mtok", 0.0)
    per_million = (
        uncached * input_rate
        + cache_read_tokens * base.get("cache_read_mtok", input_rate)
        + cache_write_tokens * base.get("cache_write_mtok", input_rate)
        + output_tokens * base.get("output_mtok", 0.0)
    )
    return per_million / 1e6 + base.get("requests_kcount", 0.0) / 1e3


@lru_cache(maxsize=1024)
def _rates(
    model: str, provider: str | None, minute: int
) -> tuple[dict[str, float], dict[str, Any]] | None:
    """The flat rates, and those that depend on the prompt's size. Some vary by time of day."""
    if (info := _find(model, provider)) is None:
        return None
    prices = vars(info.get_prices(datetime.fromtimestamp(minute * 60, UTC)))
    if prices and prices.get("input_mtok") is None and prices.get("output_mtok") is None:
        return None  # sold by the hour, page or image
    known = {key: prices[key] for key in _RATES if prices.get(key) is not None}
    tiered = {key: price for key, price in known.items() if hasattr(price, "tiers")}
    return {key: float(price) for key, price in known.items() if key not in tiered}, tiered


def _tier(price: Any, input_tokens: int) -> float:
    reached = [tier.price for tier in price.tiers if input_tokens > tier.start]
    return float(reached[-1] if reached else price.base)


@lru_cache(maxsize=1024)
def _find(model: str, provider: str | None) -> "ModelInfo | None":
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    table = get_snapshot()
    prefix, _, bare = model.rpartition("/")
    # A provider's name often only says whose client was used, so the model's name alone is next.
    for name, seller in ((model, provider), (bare, prefix), (bare, None)):
        if seller and not find_provider_by_id(table.providers, seller):
            continue
        try:
            return table.find_provider_model(name, None, seller or None, None)[1]
        except LookupError:
            continue
    return None
