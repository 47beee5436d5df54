use fastrand::Rng;

use super::*;

const ELEMENTS: &str =
    "p p r r tbl tr tc sdt del ins oMath oMathPara f num den nary sub sup rad deg e d m mr sSup txbxContent";
const LEAVES: &str = "<t>2.5 Term. é</t>|<t>ARTICLE 1</t>|<t> </t>|<t>\u{f06d}</t>|<br/>|<sym w:char='D800'/>|\
    <sym w:font='Symbol' w:char='1'/>|<rPr><strike/><vertAlign w:val='subscript'/></rPr>|<rPr><rStyle w:val='Ring'/></rPr>|\
    <rPr><position w:val='-2147483648'/></rPr>|<tcPr><vMerge/></tcPr>|<tcPr><gridSpan w:val='0'/></tcPr>|\
    <tcPr><gridSpan w:val='900'/></tcPr>|<trPr><tblHeader/><gridBefore w:val='3'/></trPr>|\
    <pPr><pStyle w:val='Ring'/><numPr><numId w:val='1'/><ilvl w:val='77'/></numPr></pPr>|<footnoteReference w:id='1'/>";

fn tree(random: &mut Rng, depth: usize) -> String {
    if depth == 0 || random.u8(..4) == 0 {
        return random.choice(LEAVES.split('|').collect::<Vec<_>>()).unwrap().to_owned();
    }
    let name = random.choice(ELEMENTS.split(' ').collect::<Vec<_>>()).unwrap();
    format!("<{name}>{}</{name}>", (0..random.usize(..4)).map(|_| tree(random, depth - 1)).collect::<String>())
}

#[test]
fn no_markup_makes_the_reader_fail_or_lose_the_text_around_it() {
    let styles = "<style w:styleId='Ring'><basedOn w:val='Ring'/><rPr><rFonts w:ascii='Wingdings'/></rPr></style>";
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let mut tree = || tree(&mut random, 5);
        let rows =
            [(); 4].map(|()| format!("<tr>{}<tc>{}<p>{}</p></tc><tc>{}</tc></tr>", tree(), tree(), tree(), tree()));
        let body =
            format!("<p><oMath>{}</oMath>{}</p><tbl>{}</tbl>{}", tree(), tree(), rows.concat(), paragraph("", "End"));
        let note = format!("<footnote w:id='1'>{}</footnote>", tree());
        let read = try_read("a.docx", docx(&body, &[("styles", styles), ("footnotes", &note)]));
        assert!(text(&read.unwrap_or_else(|error| panic!("{seed}: {error:#}"))).contains("End\n"), "{seed}");
    }
}
