import os

from aia.library.folders import Walk


def walked(*paths):
    errors = []
    walk = Walk(paths, errors.append)
    return [os.path.relpath(path, paths[0]) for path in walk.images()], walk.passed_over, errors


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_order_and_what_is_passed_over(tmp_path):
    images = ["a.Jpeg", "z.NEF", "é\n\udcff.png", "b/1.heic", "b/c/2.jpg", "d.jpg/3.tif"]
    make(tmp_path, *images, "a.mp4", "z.xmp", "jpg", "._a.jpg", ".git/x.jpg", "@eaDir/x.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    assert walked(tmp_path) == (images, 7, [])


def test_links_are_followed_but_never_in_circles(tmp_path):
    make(tmp_path, "root/z/a.jpg", "elsewhere/b.jpg", "beside.jpg")
    for link, target in {"alias": "z", "z/up": "../..", "z/self": ".", "out": "../elsewhere"}.items():
        (tmp_path / "root" / link).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to("../root")
    (tmp_path / "root/broken.jpg").symlink_to("nowhere")
    (tmp_path / "root/circle").symlink_to("circle")
    assert walked(tmp_path / "root") == (["broken.jpg", "z/a.jpg", "out/b.jpg"], 5, [])


def test_named_files_keep_their_order_whatever_they_are_called(tmp_path):
    make(tmp_path, "empty/.keep", "b.txt", ".a")
    assert walked(tmp_path / "empty", tmp_path / "b.txt", tmp_path / ".a")[0] == ["../b.txt", "../.a"]


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    make(tmp_path, "locked/a.jpg", "open/b.jpg")
    scandir = os.scandir

    def refusing(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    images, _, errors = walked(tmp_path)
    assert (images, list(map(str, errors))) == (["open/b.jpg"], [f"{tmp_path}/locked: Permission denied"])
