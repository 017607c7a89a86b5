"""Files the default model's training pictures into class folders, as links: gather.py DATA [PER_FOLDER]

DATA holds the sources that README.md lists. The result is DATA/default/tiny and DATA/default/photos.
PER_FOLDER keeps only that many pictures of each class from each source, for a small trial.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from model.datasets.cifar import CLASSES
from model.manifest import UNKNOWN
from model.training.corpus import UNLABELLED

Filed = Iterable[tuple[Path, str]]
LEFT_OUT = ""  # neither clearly one of the classes nor clearly not: antelopes, buses, canoes, docks

# fmt: off
IMAGENET_INDICES = {
    "airplane": [404, 895],
    "automobile": [436, 468, 511, 609, 627, 656, 661, 751, 817],
    "bird": [*range(7, 25), *range(80, 101), *range(127, 147)],
    "cat": [*range(281, 286)],
    "dog": [*range(151, 269)],
    "frog": [30, 31, 32],
    "horse": [339],
    "ship": [403, 484, 510, 554, 625, 628, 724, 780, 814, 871, 914],
    "truck": [555, 569, 675, 864, 867],
    LEFT_OUT: [273, 275, 351, 352, 353, 405, 407, 408, 450, 472, 475, 479, 536, 537, 573, 575, 576, 581, 586,
               603, 654, 657, 690, 693, 717, 726, 734, 744, 757, 779, 803, 812, 833, 847, 866, 874, 908, 913],
}
CALTECH_FOLDERS = {
    "airplane": ["airplanes"],
    "automobile": ["car_side"],
    "bird": ["emu", "flamingo", "flamingo_head", "ibis", "pigeon", "rooster"],
    "dog": ["dalmatian"],
    "ship": ["ferry", "ketch", "schooner"],
    UNLABELLED: ["BACKGROUND_Google"],
    LEFT_OUT: ["Faces_easy", "garfield", "gerenuk", "helicopter", "okapi", "snoopy", "wild_cat"],
}
# fmt: on
PLAIN_NAMES = {name: name for name in CLASSES} | {"car": "automobile"}
MAY_SHOW_A_CLASS = re.compile(
    r"\b(airplane|animal|bird|boat|car|cat|crane|deer|dog|duck|frog|geese|goose|gull|horse|jeep|kitten|owl"
    r"|pigeon|plane|pon|pupp|ship|swan|truck|van|vehicle)"
)
SHOWS_PEOPLE = re.compile(r"\b(boy|child|girl|kid|lady|man|men|owner|people|person|woman|women)")
STL_TEST_PICTURES = 2000  # kept out of training


def evenly(files: list[Path], count: int) -> list[Path]:
    return files[:: max(len(files) // count, 1)][:count]


def by_parent(files: Iterable[Path], labels: Mapping[str, str]) -> Filed:
    return ((file, labels.get(file.parent.name, UNKNOWN)) for file in files)


class Sources:
    def __init__(self, root: Path) -> None:
        self.root = root
        by_index = {index: label for label, indices in IMAGENET_INDICES.items() for index in indices}
        # One file for each ImageNet class, named by its synset: only their order is read.
        names = enumerate(self.find("in1k/n*.JPEG"))
        self.synsets = {file.name.partition("_")[0]: by_index.get(index, UNKNOWN) for index, file in names}

    def find(self, pattern: str) -> list[Path]:
        if not (found := sorted(self.root.glob(pattern))):
            sys.exit(f"Nothing matches {self.root / pattern}. See recipes/default/README.md.")
        return found

    def tiny(self) -> Iterator[tuple[Path, str]]:
        for folder in self.find("tin/tiny-imagenet-200/train/*"):
            label = self.synsets[folder.name]
            yield from ((file, label) for file in sorted(folder.glob("images/*"))[: 400 if label == UNKNOWN else None])

    def _stl_test(self) -> Filed:
        labels = [PLAIN_NAMES.get(folder.name, UNKNOWN) for folder in self.find("stl/data/train/*")]
        truth = self.find("stl/test_y.bin")[0].read_bytes()
        pairs = zip(self.find("stl/data/test/test/*.bmp"), truth, strict=True)
        return [(file, labels[number - 1]) for file, number in pairs][STL_TEST_PICTURES:]

    def _caltech(self) -> Filed:
        labels = {folder: label for label, folders in CALTECH_FOLDERS.items() for folder in folders}
        for folder in self.find("cal/101_ObjectCategories/*"):
            yield from by_parent(sorted(folder.glob("*.jpg"))[:250], labels)

    def _flickr(self) -> Filed:
        """Model-labelled, by keywords in the captions."""
        captions = defaultdict[str, str](str)
        for listing in self.find("flickr/data/*Images.txt"):
            for name, caption, verdict in (line.split("\t") for line in listing.read_text("utf-8").splitlines()):
                captions[name] += f" {caption.lower()}" if verdict == "match" else ""
        for name, text in sorted(captions.items()):
            label = UNLABELLED if MAY_SHOW_A_CLASS.search(text) else UNKNOWN if text else LEFT_OUT
            only_dogs = "dog" in text and not SHOWS_PEOPLE.search(text)
            yield self.root / "flickr/data/images" / name, "dog" if only_dogs else label

    def photos(self) -> dict[str, Filed]:
        def all_of(label: str, pattern: str, count: int) -> Filed:
            return ((file, label) for file in evenly(self.find(pattern), count))

        scenes = evenly(self.find("intel/datasets/seg_train/*/*.jpg"), 3500)
        return {
            "stl": by_parent(self.find("stl/data/train/*/*.bmp"), PLAIN_NAMES),
            "stl-test": self._stl_test(),
            "caltech": self._caltech(),
            "flickr": self._flickr(),
            "imagenette": by_parent(self.find("imagenette/*/*/*.JPEG")[::2], self.synsets),
            "pacs": by_parent(self.find("pacs/PACS/photo/*/*"), PLAIN_NAMES),
            "dogcat": by_parent(self.find("dogcat/Data/Train_Data/*/*.jpg"), PLAIN_NAMES),
            "intel": by_parent(scenes, {"sea": UNLABELLED, "street": UNLABELLED}),
            "in5": ((f, PLAIN_NAMES.get(f.name.partition("_")[0], UNKNOWN)) for f in self.find("in5/*/*.jpg")),
            "frogs": ((file, "frog") for file in self.find("frogs/*/input/images-optional/*.jpg")),
            "ships": all_of("ship", "ships/input/train/images/*.jpg", 1200),
            "cats": all_of("cat", "cats/train/cat.*.jpg", 2000),
            "cars": all_of(UNLABELLED, "cars/cars_train/*.jpg", 1000),
        }


def link(folder: Path, sources: Mapping[str, Filed], most: float) -> None:
    folder.mkdir(parents=True)
    counts = Counter[tuple[str, str]]()
    for source, files in sources.items():
        for file, label in files:
            if label != LEFT_OUT and counts[source, label] < most:
                counts[source, label] += 1
                (folder / label).mkdir(exist_ok=True)
                (folder / label / f"{source}-{counts[source, label]:06}{file.suffix}").symlink_to(file.resolve())
    print(f"{folder}: {counts.total():,} pictures")


if __name__ == "__main__":
    if len(sys.argv) not in {2, 3}:
        sys.exit(__doc__)
    data, limit = Sources(Path(sys.argv[1])), float(sys.argv[2]) if len(sys.argv) == 3 else float("inf")
    if (target := data.root / "default").exists():
        sys.exit(f"{target} exists. Delete it first.")
    link(target / "photos", data.photos(), limit)
    link(target / "tiny", {"tiny": data.tiny()}, limit)
