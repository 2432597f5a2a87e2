"""How large a request is and may be, in each measure that a provider may limit."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Weight:
    chars: int = 0
    """Stands for tokens."""
    bytes: int = 0
    """Characters too, but with the data of images."""
    images: int = 0

    def __add__(self, other: "Weight") -> "Weight":
        return Weight(
            self.chars + other.chars, self.bytes + other.bytes, self.images + other.images
        )

    def __sub__(self, other: "Weight") -> "Weight":
        return Weight(
            self.chars - other.chars, self.bytes - other.bytes, self.images - other.images
        )


@dataclass(frozen=True)
class Limit:
    """A measure that is `None` has no known limit."""

    chars: int | None = None
    bytes: int | None = None
    images: int | None = None
    bytes_per_image: int | None = None

    def share_taken_by(self, weight: Weight) -> float:
        """In the measure that is nearest to its limit. Above 1 it does not fit."""
        pairs = (
            (weight.chars, self.chars),
            (weight.bytes, self.bytes),
            (weight.images, self.images),
        )
        # A limit of no images is still a limit.
        shares = [size / max(most, 0.5) for size, most in pairs if most is not None]
        return max(shares, default=0.0)
