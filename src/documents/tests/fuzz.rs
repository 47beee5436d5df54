//! Damaged files are read or refused, and never make our code panic.

use std::io::{Cursor, Read};

use fastrand::Rng;
use zip::ZipArchive;

use super::{docx, html::SLIDES, mail, sheets::BUDGETS};
use crate::{
    documents::{limits::PASSAGE_CHARS, read_bytes},
    regex,
};

const EXTREMES: [&str; 9] = ["0", "1", "-1", "16385", "65535", "4294967295", "1e308", "NaN", ""];
const PAGE: &str = "<h1>A</h1><ol start='2' type='i'><li value='4'>b<sup>2</sup></ol><pre>é\n</pre>\
    <table><tr><td rowspan='2' colspan='2'>c<td>d<tr><td><h2>e</h2></table>";

/// Makes one number extreme, or copies a stretch of the text elsewhere.
fn damage_text(text: &str, random: &mut Rng) -> String {
    let numbers: Vec<_> =
        regex!(r#"["'>][A-Z]?(\d+)["'<]"#).captures_iter(text).filter_map(|found| found.get(1)).collect();
    let mut text = text.to_owned();
    if let Some(number) = random.choice(&numbers).filter(|_| random.u8(..4) > 0) {
        text.replace_range(number.range(), EXTREMES[random.usize(..EXTREMES.len())]);
    } else {
        let mut places = [(); 3].map(|()| text.floor_char_boundary(random.usize(..=text.len())));
        places[..2].sort_unstable();
        let stretch = text[places[0]..places[1]].to_owned();
        text.insert_str(places[2], &stretch);
    }
    text
}

/// An archive is damaged inside, since its checksums would stop anything else.
fn damage(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    if let Ok(mut archive) = ZipArchive::new(Cursor::new(bytes)) {
        let mut part = |index| {
            let (mut part, mut bytes) = (archive.by_index(index).ok()?, Vec::new());
            part.read_to_end(&mut bytes).unwrap();
            let (name, text) = (String::from_utf8_lossy(part.name_raw()), String::from_utf8_lossy(&bytes));
            Some((name.to_string(), if random.u8(..6) == 0 { damage_text(&text, random) } else { text.into() }))
        };
        docx::zip(&(0..).map_while(&mut part).collect::<Vec<_>>())
    } else if let Ok(text) = str::from_utf8(bytes) {
        damage_text(&damage_text(text, random), random).into()
    } else {
        bytes.iter().map(|byte| if random.u16(..1000) == 0 { random.u8(..) } else { *byte }).collect()
    }
}

#[test]
fn damaged_files_are_read_or_refused_without_a_panic() {
    let rounds = std::env::var("COUNCIL_FUZZ_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let message = mail::with_attachments();
    let others = [("a.pptx", SLIDES), ("a.eml", message.as_bytes()), ("a.html", PAGE.as_bytes())];
    let table = ("a.csv", "Fees\n\nid;\"é\nb\"\n1;24\" x\n\n\"2\";\"\"\"\"\n".as_bytes());
    for (name, bytes) in BUDGETS.into_iter().chain(others).chain([table]) {
        let mut read = 0;
        for seed in 0..rounds {
            let result = read_bytes([(name.into(), damage(bytes, &mut Rng::with_seed(seed)))]);
            let outcome = format!("{result:?}");
            assert!(
                !outcome.contains("its parser failed") && !outcome.contains("panicked"),
                "{name}, {seed}: {outcome}"
            );
            read += usize::from(result.is_ok());
            for document in result.unwrap_or_default() {
                for passage in &document.passages {
                    let (first, last) = passage.place;
                    assert!(1 <= first && first <= last && last <= document.length, "{name}, {seed}");
                    assert!(passage.text.chars().count() <= PASSAGE_CHARS, "{name}, {seed}");
                }
            }
        }
        assert!(read > 0, "the damage left nothing of {name} to read");
    }
}
