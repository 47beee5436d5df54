use fastrand::Rng;

use super::*;

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(choices.split('|').collect::<Vec<_>>()).unwrap()
}

/// Mostly on a grid, so that rows, columns and rules meet.
fn shape(random: &mut Rng, words: &str) -> String {
    let (x, y) = (50 + 60 * random.usize(..6) + random.usize(..2) * random.usize(..40), 700 - 6 * random.usize(..30));
    match random.u8(..12) {
        0 => format!("{x} {y} m {} {y} l S ", x + random.usize(..300)),
        1 => format!("{x} {y} m {x} {} l S ", y - random.usize(..150)),
        2 => format!("{x} {y} {} re {} ", pick(random, "9 9|0 0|200 0.5|-9 -9"), pick(random, "S|f|B")),
        _ => at(x, y, words),
    }
}

#[test]
fn no_layout_loses_a_word() {
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let (mut shapes, mut numbers) = (Vec::new(), Vec::new());
        for slot in 0..120 {
            let (x, y) = (
                50 + slot % 4 * 130 + random.usize(..2) * random.usize(..30),
                760 - slot / 4 * 14 + random.usize(..2) * 5,
            );
            if random.u8(..3) > 0 {
                numbers.push((1000 + slot).to_string());
                shapes.push(at(x, y, &format!("{}{}", pick(&mut random, "|$|Item |and so on and on "), 1000 + slot)));
            }
            shapes.push(shape(&mut random, ""));
        }
        if random.bool() {
            random.shuffle(&mut shapes);
        }
        let pages: Vec<_> = shapes.chunks(random.usize(20..200)).map(<[_]>::concat).collect();
        let all = text(&document("a.pdf", drawn(&pages))).replace("[Hidden:", "").replace(['~', ' ', ']'], "");
        assert_eq!(numbers.iter().find(|number| !all.contains(*number)), None, "{seed}");
    }
}

#[test]
fn no_content_makes_the_reader_fail() {
    let states = "0 Tz|100 Tz|-80 Tz|5 Ts|-3 Ts|0 Ts|40 Tc|-6 Tc|0 Tc|/F 0 Tf|/F 900 Tf|/B 14 Tf|/S 10 Tf|/W 3 Tf|\
        0 1 -1 0 300 300 Tm|1 .1 0 1 90 600 Tm|999999999 0 0 999999999 0 0 Tm|0 -12 Td|70 0 Td|-70 0 Td|13 0 Td";
    let texts = r"1.|2.5 Term. x|Article 2|Contents|$|12.50|\250u|\(a\)| |X|TOTAL DUE|\1";
    let actual = "05D0|05D005D1|0627|0301|05B8|0028|0020||FB01|F06D|202E|000A";
    for seed in 0..120 {
        let mut random = Rng::with_seed(seed);
        let mut step = |_| match random.u8(..8) {
            0..3 => format!("{} ", pick(&mut random, states)),
            3 => format!("/Span <</ActualText <FEFF{}>>> BDC (ab) Tj EMC ", pick(&mut random, actual)),
            4 => format!("ET {} BT 50 690 Td ", shape(&mut random, "cell")),
            _ => format!("({}) Tj ", pick(&mut random, texts)),
        };
        let pages =
            [(); 3].map(|()| format!("{}BT {} ET", at(50, 800, "Start"), (0..60).map(&mut step).collect::<String>()));
        let document = try_read("a.pdf", drawn(&pages)).unwrap_or_else(|error| panic!("{seed}: {error:#}"));
        assert!(document.passages.iter().all(|passage| passage.text.chars().count() <= limits::PASSAGE_CHARS));
    }
}
