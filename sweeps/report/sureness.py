"""Says how sure a gain is, in words and as a percentage."""

# The least chance for each word. They are those of the IPCC's reports.
_WORDS = (
    (0.99, "all but certain"),
    (0.9, "very likely"),
    (0.66, "likely"),
    (0.33, "as likely as not"),
    (0.1, "unlikely"),
    (0.0, "very unlikely"),
)


def real_gain(chance: float) -> str:
    """Write a clause on the chance of a gain beyond the margin."""
    return f"a real gain is {sureness(chance)} ({chance_in_words(chance)})"


def sureness(chance: float) -> str:
    return next(word for least, word in _WORDS if round(chance, 2) >= least)


def chance_text(chance: float) -> str:
    """No estimate is certain, so it never says 0% or 100%."""
    if chance >= 0.995:
        return ">99%"
    return "<1%" if chance <= 0.005 else f"{chance:.0%}"


def chance_in_words(chance: float) -> str:
    return chance_text(chance).replace(">", "over ").replace("<", "under ")


def percent_text(share: float) -> str:
    """Write the size of a share, without its sign, to two digits."""
    percent = 100 * abs(share)
    if percent >= 9.5:
        return f"{percent:,.0f}%"
    return f"{percent:.1f}%" if percent >= 0.095 else f"{percent:.2f}%"
