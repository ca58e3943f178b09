"""Classify handwritten digits, from folders of pictures. It needs the extra `neural`."""

from pathlib import Path

from PIL import Image
from sklearn.datasets import load_digits

import hedgerow

out, digits, n_old = Path("build/digits"), load_digits(), 1400

# A folder for each class, as your own pictures would be kept.
for number, (cells, label) in enumerate(zip(digits.images, digits.target, strict=True)):
    folder = out / ("old" if number < n_old else "new") / str(label)
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray((255 - cells * 255 / 16).astype("uint8")).save(folder / f"{number}.png")

net = hedgerow.train(out / "old", epochs=8, out=out / "digits.hedgerow", report=out / "report.html")
print(net)
print(hedgerow.evaluate(net, out / "new"))
print(hedgerow.predict(net, out / "new").select("image", "prediction").head())

# Pictures this small are also a table of 64 columns, which needs no PyTorch.
forest = hedgerow.ExtraTreesClassifier(random_state=0)
forest.fit(digits.data[:n_old], digits.target[:n_old])
accuracy = forest.score(digits.data[n_old:], digits.target[n_old:])
print(f"Extra trees get {accuracy:.1%} of the same new pictures right.")
