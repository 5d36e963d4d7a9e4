"""Pieces of text that ops and attributes share."""

# For each layout of a convolution: the parameter of each letter, and that of the spatial dimensions.
LAYOUTS = (
    ({"b": "input_batch_dimension", "f": "input_feature_dimension"}, "input_spatial_dimensions"),
    (
        {"i": "kernel_input_feature_dimension", "o": "kernel_output_feature_dimension"},
        "kernel_spatial_dimensions",
    ),
    ({"b": "output_batch_dimension", "f": "output_feature_dimension"}, "output_spatial_dimensions"),
)
SEPARATORS = ("", "x", "->")


def parse_integers(parser):
    return parser.parse_comma_separated_list(parser.parse_integer, "[]")


def parse_dimensions(parser):
    """Reads `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, and returns the parameters of the attribute."""

    def parse_label():
        number = parser.parse_optional_integer()
        return parser.parse_keyword() if number is None else number

    parameters = {}
    for separator, (letters, spatial) in zip(SEPARATORS, LAYOUTS, strict=True):
        parser.expect(*filter(None, [separator]))
        labels = parser.parse_comma_separated_list(parse_label, "[]")
        numbers = range(len(labels) - 2)
        if set(labels) != {*letters, *numbers}:
            parser.error(f"expected {', '.join(letters)} and the spatial dimensions from 0, each once")
        parameters |= {name: labels.index(letter) for letter, name in letters.items()}
        parameters[spatial] = [labels.index(number) for number in numbers]
    return parameters


def labels_of(numbers):
    """Returns the label of each dimension in each layout, or None unless each dimension has just one."""
    layouts = []
    for letters, spatial in LAYOUTS:
        places = {letter: getattr(numbers, name) for letter, name in letters.items()}
        places |= enumerate(getattr(numbers, spatial))
        if sorted(places.values()) != list(range(len(places))):
            return None
        layouts.append(sorted(places, key=places.get))
    return layouts


def print_dimensions(printer, numbers):
    for separator, labels in zip(SEPARATORS, labels_of(numbers), strict=True):
        printer.write(separator, "[", labels, "]")
