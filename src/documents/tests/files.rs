use std::fs;

use super::*;
use crate::documents::{limits, panics::guarded};

#[test]
fn files_with_one_name_are_told_apart_and_one_file_is_read_once() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    for name in ["old/a/lease.txt", "new/a/lease.txt", "new/fees.txt"] {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), name).unwrap();
    }
    std::os::unix::fs::symlink(path("new/fees.txt"), path("link.txt")).unwrap();
    let given = ["old/a/lease.txt", "new/fees.txt", "old/../new/a/lease.txt", "new/a/../fees.txt", "link.txt"];
    let names: Vec<_> = read(&given.map(path)).unwrap().into_iter().map(|document| document.name).collect();
    assert_eq!(names, ["old/a/lease.txt", "fees.txt", "new/a/lease.txt"]);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    assert_refused("a.txt", "", "it is empty");
    assert_refused("a.md", "\u{feff} \r\n\r\n", "holds no text");
    assert_refused("a.doc", b"\xd0\xcf\x11\xe0\xa1\xb1", "old Office file");
    assert_refused("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1", "encrypted");
    assert_refused("a.docx", "<html>Sign in</html>", "not a DOCX");
    assert_refused("a.pdf", "<html>Sign in</html>", "not a PDF");
    assert_refused("a.png", b"\x89PNG\r\n", "a picture");
    assert_refused("a.rtf", r"{\rtf1 Rent}", "RTF");
    assert_refused("a.heic", b"\0\0\0\x18ftypheic", "a HEIC picture");
    assert_refused("a.webp", b"RIFF\x10\0\0\0WEBPVP8 ", "a WebP picture");
    assert_refused("a.EML", "Rent", "not an e-mail");
    assert_refused("a.mhtml", "Subject: Rent", "a web archive");
    assert_refused("a.gdoc", "{}", "Google Drive");
    assert_refused("a.webloc", "<plist/>", "only a link");
    assert_refused("a.pages", b"PK\x03\x04", "a Pages document");
    assert_refused("a.odt", b"PK\x03\x04", "OpenDocument");
    assert_refused("a.bin", b"\x7fELF\0\0", "binary");
    assert_refused("a.txt", vec![b'a'; limits::TEXT_BYTES + 1], "limit of 20 MB");
}

#[test]
fn a_missing_file_and_a_huge_one_are_refused_unread() {
    let root = tempfile::tempdir().unwrap();
    fs::File::create(root.path().join("huge.pdf")).unwrap().set_len(limits::FILE_BYTES + 1).unwrap();
    for (name, cause) in [("missing.pdf", "No such file"), ("huge.pdf", "limit of 250 MB")] {
        let refusal = read(&[root.path().join(name)]).unwrap_err().downcast::<Refusal>().unwrap();
        assert!(refusal.0.contains(cause), "{refusal}");
    }
}

#[test]
fn a_panic_in_a_parser_becomes_an_error() {
    let error = guarded::<()>(|| panic!("bad table")).unwrap_err();
    assert_eq!(format!("{error:#}"), "it is probably corrupt, for its parser failed: bad table");
}

#[test]
fn the_stored_form_is_stable() {
    let stored = r##"{"name":"a.md","unit":"line","length":2,"passages":[{"place":[1,2],"heading":"Rent","text":"# Rent\nDue.\n"}]}"##;
    let document = document("a.md", "# Rent\nDue.");
    assert_eq!(serde_json::to_string(&document).unwrap(), stored);
    assert_eq!(serde_json::from_str::<Document>(stored).unwrap(), document);
}

#[test]
fn only_a_panic_outside_a_parser_is_printed() {
    const CHILD: &str = "COUNCIL_TEST_PANICS";
    if std::env::var_os(CHILD).is_some() {
        guarded::<()>(|| panic!("inside")).unwrap_err();
        panic!("outside");
    }
    let mut this_test = std::process::Command::new(std::env::current_exe().unwrap());
    let output = this_test.args(["only_a_panic_outside", "--nocapture"]).env(CHILD, "1").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains("\noutside\n") && !stderr.contains("\ninside\n"), "{stderr}");
}
