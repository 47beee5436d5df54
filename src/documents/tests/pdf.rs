mod fuzz;
mod headings;
mod tables;
mod text;

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};

use super::*;
use crate::documents::{limits, omissions};

const SCAN: &str = "q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q ";

/// `S` and `O` claim to draw Latin letters, as such fonts do in real files.
const FONTS: [(&str, &str); 5] = [
    ("F", "Helvetica/Encoding/WinAnsiEncoding"),
    ("B", "Helvetica-Bold/Encoding/WinAnsiEncoding"),
    ("S", "Symbol/Encoding/WinAnsiEncoding"),
    ("O", "AAAAAA+OpenSymbol/Encoding/WinAnsiEncoding/FirstChar 109/LastChar 109/Widths[576]"),
    ("W", "Wingdings/Encoding/WinAnsiEncoding/FirstChar 254/LastChar 254/Widths[891]"),
];

/// A PDF whose pages have these compressed streams, and these further entries.
fn assemble(streams: &[Vec<u8>], entries: &str) -> Vec<u8> {
    let kids: String = (0..streams.len()).map(|page| format!("{} 0 R ", 3 + 2 * page)).collect();
    let font = |(key, name)| format!("/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>");
    let font = format!("<</Font<<{}>>>>", FONTS.map(font).concat());
    let tree = format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 595 842]/Resources{font}>>", streams.len());
    let mut objects = vec![b"<</Type/Catalog/Pages 2 0 R>>".to_vec(), tree.into_bytes()];
    for stream in streams {
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R{entries}>>", objects.len() + 2).into_bytes());
        let start = format!("<</Filter/FlateDecode/Length {}>>\nstream\n", stream.len());
        objects.push([start.as_bytes(), stream, b"\nendstream"].concat());
    }
    let size = objects.len() + 1;
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    file.extend(format!("{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len()).bytes());
    file
}

fn compress(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn drawn(pages: &[impl AsRef<[u8]>]) -> Vec<u8> {
    assemble(&pages.iter().map(compress).collect::<Vec<_>>(), "")
}

fn typeset(text: &str) -> String {
    format!("BT /F 10 Tf 12 TL 50 780 Td {} ET ", text.lines().map(|line| format!("({line})' ")).collect::<String>())
}

/// Words in 10-point type.
fn at(x: usize, y: usize, words: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({words}) Tj ET ")
}

fn read_page(content: &str) -> Document {
    document("a.pdf", drawn(&[content]))
}

pub(crate) fn pdf(pages: &[String]) -> Vec<u8> {
    drawn(&pages.iter().map(|page| typeset(page)).collect::<Vec<_>>())
}

#[test]
fn every_page_keeps_its_own_text() {
    let pages: Vec<_> = (0..12).map(|seed| boilerplate(seed, 3 + 4 * seed as usize)).collect();
    let document = document("lease", pdf(&pages));
    for (number, page) in (1..).zip(pages) {
        let passages = document.passages.iter().filter(|passage| passage.place == (number, number));
        assert_eq!(passages.map(|passage| passage.text.as_str()).collect::<String>(), page);
    }
}

#[test]
fn words_are_parted_as_they_look() {
    let cases = [
        ("[(A) 80 (W) -30 (AY) -250 (day)] TJ", "AWAY day"),
        ("(Desk) Tj 100 0 Td (2) Tj", "Desk\t2"),
        ("($100) Tj /F 6 Tf 4 Ts (2) Tj", "$100^2"),
        ("(Bold) Tj 0.3 0 Td (Bold) Tj", "Bold"),
        ("2 Tr (Outlined) Tj", "Outlined"),
        ("70 Tz [(Set) -300 (in) -300 (narrow)] TJ", "Set in narrow"),
        (r"[(Z\250) 445 (urich)] TJ", "Zürich"),
        ("0 1 -1 0 300 300 Tm (Turned) Tj 0 -12 Td (round) Tj", "Turned\nround"),
        ("/Span <</ActualText <FEFFFB01>>> BDC (xy) Tj EMC (ne) Tj", "fine"),
    ];
    for (content, expected) in cases {
        let file = drawn(&[format!("BT /F 10 Tf 50 700 Td {content} ET")]);
        assert_eq!(text(&document("a.pdf", file)).trim_end(), expected);
    }
}

#[test]
fn hebrew_is_put_in_reading_order_whichever_end_is_drawn_first() {
    let glyph =
        |(x, code): (u8, &str)| format!("BT /F 10 Tf {x} 700 Td /Span <</ActualText <FEFF{code}>>> BDC (0) Tj EMC ET ");
    let mut glyphs = [(50, "0034"), (56, "0032"), (66, "05DF"), (72, "05DB")].map(glyph);
    for _ in 0..2 {
        assert_eq!(text(&document("a.pdf", drawn(&[glyphs.concat()]))), "כן 42\n");
        glyphs.reverse();
    }
}

#[test]
fn large_type_is_a_heading_and_a_running_header_is_not() {
    let page = |seed| typeset(&format!("STRICTLY PRIVATE\n{}Page {seed} ends.", boilerplate(seed, 20)));
    let mut pages: Vec<_> = (1..=6).map(page).collect();
    pages[1].insert_str(0, "BT /F 14 Tf 50 800 Td (Repairs and upkeep) Tj ET ");
    assert_eq!(heading_over(&document("a.pdf", drawn(&pages)), "Page 5 ends."), "Repairs and upkeep");
}

#[test]
fn comments_and_fields_are_read() {
    let entries = r"/Annots[<</Subtype/Text/Contents(It\220s low)>> <</Subtype/Widget/T(Rent)/V(4,200)>>]";
    let document = document("a.pdf", assemble(&[compress(typeset("Lease"))], entries));
    assert_eq!(text(&document), "Lease\n[Comment: It’s low]\n[Rent: 4,200]\n");
}

#[test]
fn pages_that_were_not_read_are_named() {
    let pages =
        [typeset("Lease"), SCAN.into(), String::new(), SCAN.to_owned() + &typeset("ACME-4"), typeset(r"a\1\2\3")];
    let document = document("a.pdf", drawn(&pages));
    assert_eq!((document.length, &document.pages_without_text[..]), (5, &[2, 3][..]));
    let expected = "a.pdf: no text could be read on pages 2–3, blank or scanned; \
        the pictures on page 4 were not read; some text on page 5 could not be decoded.";
    assert_eq!(omissions(&[document]), [expected]);
    assert_refused("a.pdf", drawn(&[SCAN]), "none of its pages has text");
}

#[test]
fn a_picture_among_text_is_named_unless_it_is_a_logo_or_has_the_text_on_it() {
    let picture = |place: &str| SCAN.replace("595 0 0 842 0 0", place) + &typeset(&boilerplate(1, 20));
    let pages = ["400 0 0 300 50 50", "90 0 0 40 50 50", "595 0 0 842 0 0"].map(picture);
    assert_eq!(document("a.pdf", drawn(&pages)).omissions, ["the pictures on page 1 were not read"]);
}

#[test]
fn text_in_a_lost_font_or_form_is_not_dropped_in_silence() {
    let pages = ["", r"BT /Lost 10 Tf (caf\351) Tj ET", "/Lost Do"].map(|more| typeset("Lease") + more);
    assert_eq!(document("a.pdf", drawn(&pages)).omissions, ["some text on pages 2–3 could not be decoded"]);
}

#[test]
fn encryption_is_refused_only_if_it_needs_a_password() {
    assert_eq!(text(&document("a.pdf", include_bytes!("empty-password.pdf"))), "Rent is due.\n");
    assert_refused("a.pdf", include_bytes!("password.pdf"), "encrypted with a password");
}

#[test]
fn damage_is_refused_and_never_read_in_part() {
    let pages: Vec<_> = (0..3).map(|seed| boilerplate(seed, 20)).collect();
    let file = pdf(&pages);
    assert_refused("a.pdf", &file[..file.len() * 2 / 3], "its end is missing");
    assert_refused("a.pdf", "%PDF-1.7\nnonsense", "corrupt");
    let mut streams: Vec<_> = pages.iter().map(|page| compress(typeset(page))).collect();
    streams[1][150..160].fill(0);
    assert_refused("a.pdf", assemble(&streams, ""), "page 2 is damaged");
    let mut pageless = file.clone();
    let at = file.windows(8).position(|window| window == b"\n5 0 obj").unwrap();
    pageless[at..at + 30].fill(b' ');
    assert_refused("a.pdf", pageless, "only 2 of its 3 pages");
}

#[test]
fn oversized_files_are_refused() {
    assert_refused("a.pdf", assemble(&vec![compress(""); limits::PAGES + 1], ""), "5001 pages");
    assert_refused("a.pdf", assemble(&vec![compress(vec![b' '; 10_000_000]); 51], ""), "unpacks to over");
}
