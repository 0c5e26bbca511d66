"""What a chart draws, read from its Vega-Lite spec: each channel's values, whatever the fields are called."""

from dataclasses import dataclass
from xml.etree import ElementTree

from liftkit.plot.theme import to_svg


@dataclass
class Layer:
    mark: dict
    encoding: dict
    data: list

    def __getitem__(self, channels):
        """One channel's values, or a tuple a row for several."""
        if isinstance(channels, tuple):
            return list(zip(*(self[each] for each in channels), strict=True))
        return [row[self.encoding[channels]["field"]] for row in self.data]

    @property
    def titles(self):
        return tuple(self.encoding.get(each, {}).get("title") for each in "xy")

    @property
    def formats(self):
        return tuple(self.encoding.get(each, {}).get("axis", {}).get("format") for each in "xy")

    def scale(self, channel):
        return self.encoding[channel].get("scale") or {}

    @property
    def colours(self):
        scale = self.encoding["color"]["scale"]
        return [scale["range"][scale["domain"].index(each)] if scale else each for each in self["color"]]


def check_scales(layer):
    """Right values can still be misplaced: re-sorted, mirrored, squeezed into a corner, or joined in another order."""
    for axis in set("xy") & {name for name, each in layer.encoding.items() if "field" in each}:
        channel, scale = layer.encoding[axis], layer.scale(axis)
        assert not scale.get("reverse")
        if channel["type"] == "nominal":
            assert channel["sort"] is None
        if "domain" in scale:
            low, high = scale["domain"]
            assert all(low - 1e-9 <= each <= high + 1e-9 for each in layer[axis] if each is not None)
            assert high == 1 or (channel.get("axis") or {}).get("format") != "~%"
    if layer.mark["type"] == "line" and "order" in layer.encoding and "detail" not in layer.encoding:
        assert layer["order"] == sorted(set(layer["order"]))


def layers(chart, mark):
    spec = chart.to_dict()
    found = []
    for layer in spec["layer"]:
        data = layer.get("data") or spec["data"]  # Altair lifts out the data that all layers share
        assert "transform" not in layer, "the values would not be those drawn"
        found.append(
            Layer(
                layer["mark"], layer["encoding"], data["values"] if "values" in data else spec["datasets"][data["name"]]
            )
        )
        check_scales(found[-1])
    return [each for each in found if each.mark["type"] == mark]


def panels(chart):
    """The charts that stand side by side in this one."""
    return list(chart.concat)


def guides(chart):
    """The dashed lines' points, each under the label that follows it."""
    lines = [each["x", "y"] for each in layers(chart, "line") if "strokeDash" in each.mark]
    return list(zip((each.mark["text"] for each in layers(chart, "text")), lines, strict=True))


def rules_at(chart):
    """The dashed rules, as (axis, value)."""
    dashed = (each for each in layers(chart, "rule") if "strokeDash" in each.mark)
    return [(axis, *each[axis]) for each in dashed for axis in each.encoding]


def texts(chart):
    return [each.text for each in ElementTree.fromstring(to_svg(chart)).iter() if each.tag.endswith(("text", "tspan"))]
