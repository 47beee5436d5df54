mod content;
mod fuzz;

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;
use crate::documents::limits;

pub(super) fn zip(files: &[(String, String)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn relationships<'a>(targets: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let one = |(kind, target)| format!("<Relationship Type='urn:test/{kind}' Target='{target}'/>");
    format!("<Relationships>{}</Relationships>", targets.into_iter().map(one).collect::<String>())
}

/// A DOCX with a body and these other parts, each by its kind.
fn docx(body: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let part = |(kind, content): &(&str, &str)| {
        let root = kind.replace("header", "hdr");
        (format!("word/{kind}.xml"), format!("<{root} xmlns='urn:word' xmlns:w='urn:word'>{content}</{root}>"))
    };
    let links = parts.iter().map(|(kind, _)| (*kind, format!("{kind}.xml")));
    let mut files = vec![
        ("_rels/.rels".into(), relationships([("officeDocument", "/word/document.xml".into())])),
        ("word/_rels/document.xml.rels".into(), relationships(links)),
        part(&("document", &format!("<body>{body}</body>"))),
    ];
    files.extend(parts.iter().map(part));
    zip(&files)
}

fn paragraph(properties: &str, words: &str) -> String {
    format!("<p><pPr>{properties}</pPr><r><t>{words}</t></r></p>")
}

#[test]
fn tracked_changes_are_read_as_accepted() {
    let body = "<p><r><t>Rent &amp; fees are </t></r><del><r><delText>900</delText><tab/></r></del><ins><r><t>950</t></r></ins>\
        <moveFrom><r><t>moved</t></r></moveFrom><r><rPr><vertAlign w:val='superscript'/></rPr><t>2</t></r>\
        <r><instrText>PAGE</instrText></r><r><t> </t></r><r><rPr><strike/></rPr><t>a week</t></r></p>";
    let document = document("a.docx", docx(body, &[]));
    assert_eq!(text(&document), "Rent & fees are 950^2 ~~a week~~\n");
    assert_eq!(document.omissions, ["it was read with its tracked changes accepted"]);
}

#[test]
fn hidden_text_is_marked() {
    let body = "<p><r><t>Fee 900</t></r><r><rPr><vanish/></rPr><t> floor 750</t></r></p>";
    assert_eq!(text(&document("a.docx", docx(body, &[]))), "Fee 900 [Hidden: floor 750]\n");
}

#[test]
fn white_text_is_hidden_unless_something_lies_behind_it() {
    let white = |own: &str| format!("<r><rPr><color w:val='FEFFFF'/>{own}</rPr><t>Fee</t></r>");
    let cell = |table: &str, cell: &str| {
        format!("<tbl><tblPr>{table}</tblPr><tr><tc><tcPr>{cell}</tcPr><p>{}</p></tc></tr></tbl>", white(""))
    };
    let styles = "<style w:styleId='Banded'><tblStylePr><tcPr><shd w:fill='1F3864'/></tcPr></tblStylePr></style>\
        <style w:styleId='Ours'><basedOn w:val='Banded'/></style><style w:styleId='Plain'/>";
    for (body, is_hidden) in [
        (format!("<p>{}</p>", white("")), true),
        (cell("<tblStyle w:val='Plain'/>", "<shd w:val='clear' w:fill='auto'/>"), true),
        (format!("<p>{}</p>", white("<highlight w:val='blue'/>")), false),
        (format!("<p><pPr><shd w:val='solid' w:fill='auto'/></pPr>{}</p>", white("")), false),
        (cell("", "<shd w:val='clear' w:fill='1F3864'/>"), false),
        (cell("<tblStyle w:val='Ours'/>", ""), false),
        (format!("<p><r><txbxContent><p>{}</p></txbxContent></r></p>", white("")), false),
        (format!("<p><r><anchor behindDoc='1'/></r>{}</p>", white("")), false),
    ] {
        let read = text(&document("a.docx", docx(&body, &[("styles", styles)])));
        assert_eq!((read.contains("Fee"), read.contains("[Hidden: Fee]")), (true, is_hidden), "{body}");
    }
}

#[test]
fn notes_boxes_and_headers_are_kept_and_pictures_are_owned_up_to() {
    let text_box = format!("<txbxContent>{}</txbxContent>", paragraph("", "Urgent"));
    let body = format!(
        "<sdt><sdtContent><p><r><t>Rent</t><footnoteReference w:id='5'/><t> is due.</t><commentReference w:id='5'/>\
         <AlternateContent><Choice>{text_box}</Choice><Fallback>{text_box}</Fallback></AlternateContent>\
         <drawing><blip/></drawing></r></p></sdtContent></sdt>"
    );
    let footnotes = format!("<footnote w:id='5'>{}</footnote>", paragraph("", "Before tax."));
    let comments = format!("<comment w:id='5' w:author='Legal'>{}</comment>", paragraph("", "When?"));
    let parts = [("footnotes", &*footnotes), ("comments", &comments), ("header", &paragraph("", "Draft"))];
    let document = document("a.docx", docx(&body, &parts));
    let expected = "Rent[footnote 1] is due.\n[footnote 1: Before tax.]\n[Comment by Legal: When?]\n\
        [Text box: Urgent]\n[Header: Draft]\n";
    assert_eq!(text(&document), expected);
    assert_eq!(document.omissions, ["its pictures, charts and embedded files were not read"]);
}

#[test]
fn tables_keep_their_rows_under_their_heading_and_first_row() {
    let row = |properties: &str, cells: [&str; 3]| {
        format!(
            "<tr><trPr>{properties}</trPr>{}</tr>",
            cells.map(|cell| format!("<tc>{}</tc>", paragraph("", cell))).concat()
        )
    };
    let rows =
        [row("", ["Item", "Qty", "Price"]), row("<del/>", ["Gone", "1", "5"]), row("", ["Desk", "", "90"]).repeat(99)];
    let body = format!("{}<tbl>{}</tbl>", paragraph("<pStyle w:val='T1'/>", "Fees"), rows.concat());
    let styles = "<style w:styleId='T1'><name w:val='heading 1'/></style>";
    let document = document("a.docx", docx(&body, &[("styles", styles)]));
    assert_eq!(text(&document), format!("Fees\n| Item | Qty | Price |\n{}", "| Desk |  | 90 |\n".repeat(99)));
    let last = document.passages.last().unwrap();
    assert_eq!((last.heading.as_str(), last.place.1), ("Fees > | Item | Qty | Price |", 101));
    assert!(last.text.starts_with("| Desk"));
}

#[test]
fn automatic_clause_numbers_are_worked_out() {
    let level = |(level, format, label): (u8, &str, &str)| {
        format!("<lvl w:ilvl='{level}'><start w:val='1'/><numFmt w:val='{format}'/><lvlText w:val='{label}'/></lvl>")
    };
    let levels =
        [(0, "decimal", "%1."), (1, "decimal", "%1.%2"), (2, "lowerLetter", "(%3)"), (3, "lowerRoman", "(%4)")];
    let numbering = format!(
        "<abstractNum w:abstractNumId='7'>{}</abstractNum><num w:numId='1'><abstractNumId w:val='7'/></num>\
         <num w:numId='2'><abstractNumId w:val='7'/><lvlOverride w:ilvl='0'><startOverride w:val='9'/></lvlOverride></num>",
        levels.map(level).concat()
    );
    let styles = "<style w:styleId='Clause'><pPr><numPr><numId w:val='1'/></numPr></pPr></style>";
    let item = |(list, level): (u8, u8)| {
        paragraph(&format!("<numPr><ilvl w:val='{level}'/><numId w:val='{list}'/></numPr>"), "x")
    };
    let body = [
        paragraph("<pStyle w:val='Clause'/>", "x"),
        paragraph("<pStyle w:val='Clause'/><rPr><del/></rPr>", ""),
        [(1, 1), (1, 2), (1, 2), (1, 3), (1, 1), (1, 2), (0, 0), (1, 0), (1, 1), (2, 0), (2, 0)].map(item).concat(),
    ];
    let document = document("a.docx", docx(&body.concat(), &[("numbering", &numbering), ("styles", styles)]));
    assert_eq!(text(&document).replace("x\n", ""), "1. 1.1 (a) (b) (i) 1.2 (a) 2. 2.1 9. 10. ");
}

#[test]
fn a_label_cannot_multiply_the_text() {
    let numbering = "<abstractNum w:abstractNumId='7'><lvl w:ilvl='0'><start w:val='65521'/>\
        <numFmt w:val='lowerLetter'/><lvlText w:val='%1%1'/></lvl></abstractNum>\
        <num w:numId='1'><abstractNumId w:val='7'/></num>";
    let item = docx(&paragraph("<numPr><numId w:val='1'/></numPr>", "x"), &[("numbering", numbering)]);
    assert_eq!(text(&document("a.docx", item)), format!("{} x\n", "a".repeat(200)));
}

#[test]
fn other_archives_damage_and_bombs_are_refused() {
    assert_refused("a.zip", zip(&[("a.txt".into(), "Rent".into())]), "a zip archive");
    assert_refused("a.docx", &docx(&paragraph("", "Rent"), &[])[..200], "corrupt");
    assert_refused("a.docx", docx("<p>", &[]), "corrupt");
    assert_refused("a.docx", docx(&"<tbl>".repeat(100_000), &[]), "nested");
    assert_refused("a.docx", docx("<p/>", &[]), "holds no text");
    assert_refused("a.docx", docx(&" ".repeat(limits::OFFICE_UNPACKED_BYTES as usize), &[]), "unpacks to over");
}

#[test]
fn nesting_is_counted_whatever_stands_between_the_tags() {
    for opening in ["<a>/>", "<a><!--</-->", "<a><![CDATA[</a>]]>", "<a b='/>'>", "<a><?b </a>?>"] {
        assert_refused("a.docx", docx(&opening.repeat(100_000), &[]), "nested over 200 deep");
    }
}

#[test]
fn a_cell_spans_no_more_columns_than_word_has() {
    let cell = format!("<tc><tcPr><gridSpan w:val='65535'/></tcPr>{}</tc>", paragraph("", "Rent"));
    let table = format!("<tbl><tr><trPr><gridBefore w:val='65535'/></trPr>{cell}</tr></tbl>");
    assert_eq!(text(&document("a.docx", docx(&table, &[]))), format!("|{} Rent |\n", "  |".repeat(63)));
}

#[test]
fn an_accent_in_a_run_of_its_own_joins_its_letter() {
    let body = "<p><r><t>Zu</t></r><r><t>\u{308}rich</t></r></p>";
    assert_eq!(text(&document("a.docx", docx(body, &[]))), "Zürich\n");
}
