//! Fonts that draw symbols in place of letters: in Symbol, `m` is `µ`.

/// Word and most PDF producers move a symbol font's codes up by this much, into the private use area.
const PRIVATE_OFFSET: u32 = 0xf000;

#[derive(Clone, Copy)]
pub enum SymbolFont {
    /// What it draws for the codes from 32 to 255.
    Known(&'static str),
    /// LibreOffice's stand-in for any of them, which keeps their codes.
    Substitute,
}

impl SymbolFont {
    /// Takes a family name or a PostScript name, such as `ABCDEF+Wingdings-Regular`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.rsplit('+').next()?.to_lowercase().replace([' ', '-', ','], "");
        let name = crate::regex!("(identityh|regular|bold|italic|mt|std|itc|ps)+$").replace(&name, "");
        Some(Self::Known(match &*name {
            "opensymbol" | "starsymbol" => return Some(Self::Substitute),
            "symbol" | "standardsymbols" | "standardsyml" => SYMBOL,
            "wingdings" => WINGDINGS,
            "wingdings2" => WINGDINGS_2,
            "wingdings3" => WINGDINGS_3,
            "webdings" => WEBDINGS,
            "zapfdingbats" | "dingbats" | "monotypesorts" => DINGBATS,
            _ => return None,
        }))
    }
}

/// Turns what a file stores into what it shows, and remembers how sure that was.
#[derive(Clone, Copy, Default)]
pub struct SymbolDecoder {
    /// A symbol came without its font's name, and was taken for the likeliest.
    pub guessed: bool,
    /// A symbol was written as `�`.
    pub unknown: bool,
}

impl SymbolDecoder {
    pub fn decode_all(&mut self, text: &str, font: Option<SymbolFont>) -> String {
        text.chars().map(|c| self.decode(c, font)).collect()
    }

    pub fn decode(&mut self, c: char, font: Option<SymbolFont>) -> char {
        if c.is_ascii() && font.is_none() {
            return c;
        }
        // Producers translate these, so they are no longer codes.
        let is_sign = "°±×÷µ¬·®©".contains(c);
        let code = private_code(c).or_else(|| {
            let is_code = match font? {
                SymbolFont::Known(table) => !(c.is_whitespace() || (is_sign && table == SYMBOL)),
                SymbolFont::Substitute => (c.is_ascii_alphabetic() || c > '\u{a0}') && !is_sign,
            };
            u8::try_from(c).ok().filter(|_| is_code)
        });
        let shown = code.map_or(c, |code| {
            let table = if let Some(SymbolFont::Known(table)) = font { table } else { self.guess_table(code) };
            let place = code.checked_sub(b' ');
            place.and_then(|place| table.chars().nth(place.into())).unwrap_or(char::REPLACEMENT_CHARACTER)
        });
        let is_unknown = matches!(shown, '\u{e000}'..='\u{f8ff}' | char::REPLACEMENT_CHARACTER);
        self.unknown |= is_unknown;
        if is_unknown { char::REPLACEMENT_CHARACTER } else { shown }
    }

    /// What the user is told of a whole document's symbols.
    pub fn notes(self) -> impl Iterator<Item = &'static str> {
        let guessed = self.guessed.then_some("some symbols do not name their font, and may be misread");
        guessed.into_iter().chain(self.unknown.then_some("some symbols could not be decoded, and are shown as �"))
    }

    /// Wingdings for its usual bullets, boxes and ticks, and otherwise Symbol.
    fn guess_table(&mut self, code: u8) -> &'static str {
        let is_bullet = matches!(code, b' ' | 0x76 | 0x9f | 0xa7 | 0xb7 | 0xd8);
        self.guessed |= !is_bullet;
        if matches!(code, 0x6f | 0x76 | 0x9f | 0xa7 | 0xa8 | 0xd8 | 0xfb..=0xfe) { WINGDINGS } else { SYMBOL }
    }
}

pub fn is_tick_box(c: char) -> bool {
    "☐☑☒✓✔✗✘".contains(c)
}

fn private_code(c: char) -> Option<u8> {
    u32::from(c).checked_sub(PRIVATE_OFFSET)?.try_into().ok()
}

// From Adobe's encodings and the dingbat-to-unicode tables, with the usual characters for boxes, ticks and bullets.
const SYMBOL: &str = " !∀#∃%&∋()∗+,−./0123456789:;<=>?\
    ≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_\
    ‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼�\
    ��������������������������������\
    €ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵\
    ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓\
    ◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪�⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭�";
const WINGDINGS: &str = " 🖉✂✁👓🕭🕮🕯🕿✆🖂🖃📪📫📬📭🗀🗁🗎🗏🗐🗄⌛🖮🖰🖲🖳🖴🖫🖬✇✍\
    🖎✌🖏👍👎☜☞☝☟🖐☺😐☹💣🕱🏳🏱✈☼🌢❄🕆✞🕈✠✡☪☯🕉☸♈♉\
    ♊♋♌♍♎♏♐♑♒♓🙰🙵●🔾■☐🞐❑❒🞟⧫◆❖⬩☒⮹⌘🏵🏶🙶🙷▯\
    🄋➀➁➂➃➄➅➆➇➈➉🄌➊➋➌➍➎➏➐➑➒➓🙢🙠🙡🙣🙞🙜🙝🙟∙•\
    ⬝⭘🞆🞈🞊🞋🔿▪☐🟁🟅★🟋🟏🟓🟑⯐⌖⯎⯏⯑✪✰🕐🕑🕒🕓🕔🕕🕖🕗🕘\
    🕙🕚🕛⮰⮱⮲⮳⮴⮵⮶⮷🙪🙫🙕🙔🙗🙖🙐🙑🙒🙓⌫⌦⮘➢⮙⮛⮈⮊⮉⮋🡨\
    🡪🡩🡫🡬🡭🡯🡮🡸🡺🡹🡻🡼🡽🡿🡾⇦⇨⇧⇩⬄⇳⬁⬀⬃⬂🢬🢭✗✓☒☑�";
const WINGDINGS_2: &str = " 🖊🖋🖌🖍✄✀🕾🕽🗅☐🗇🗈🗉🗊🗋🗌🗍📋🗑🗔🖵🖶🖷🖸🖭🖯🖱🖒🖓🖘🖙\
    🖚🖛👈👉🖜🖝🖞🖟🖠🖡👆👇🖢🖣🖑✗✓☒☑☒☒⮾⮿🛇⦸🙱🙴🙲🙳‽🙹🙺\
    🙻🙦🙤🙥🙧🙚🙘🙙🙛⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿�\
    ☉🌕☽☾⸿✝🕇🕜🕝🕞🕟🕠🕡🕢🕣🕤🕥🕦🕧🙨🙩⋅🞄⦁●○🞅🞇🞉⊙⦿🞌\
    🞍◾■☐🞑🞒🞓🞔▣🞕🞖🞗🞘⬩⬥◇🞚◈🞛🞜🞝🞞⬪⬧◊🞠◖◗⯊⯋⯀⯁\
    ⬟⯂⬣⬢⯃⯄🞡🞢🞣🞤🞥🞦🞧🞨🞩🞪🞫🞬🞭🞮🞯🞰🞱🞲🞳🞴🞵🞶🞷🞸🞹🞺\
    🞻🞼🞽🞾🞿🟀🟂🟄🟆🟉🟊✶🟌🟎🟐🟒✹🟃🟇✯🟍🟔⯌⯍※⁂������";
const WINGDINGS_3: &str = " ⭠⭢⭡⭣⭦⭧⭩⭨⭰⭲⭱⭳⭶⭸⭻⭽⭤⭥⭪⭬⭫⭭⭍⮠⮡⮢⮣⮤⮥⮦⮧\
    ⮐⮑⮒⮓⮀⮃⭾⭿⮄⮆⮅⮇⮏⮍⮎⮌⭮⭯⎋⌤⌃⌥␣⍽⇪⮸🢠🢡🢢🢣🢤🢥\
    🢦🢧🢨🢩🢪🢫🡐🡒🡑🡓🡔🡕🡗🡖🡘🡙▲▼△▽◀▶◁▷◣◢◤◥🞀🞂🞁�\
    🞃⯅⯆⯇⯈⮜⮞⮝⮟🠐🠒🠑🠓🠔🠖🠕🠗🠘🠚🠙🠛🠜🠞🠝🠟🠀🠂🠁🠃🠄🠆🠅\
    🠇🠈🠊🠉🠋🠠🠢🠤🠦🠨🠪🠬🢜🢝🢞🢟🠮🠰🠲🠴🠶🠸🠺🠹🠻🢘🢚🢙🢛🠼🠾🠽\
    🠿🡀🡂🡁🡃🡄🡆🡅🡇⮨⮩⮪⮫⮬⮭⮮⮯🡠🡢🡡🡣🡤🡥🡧🡦🡰🡲🡱🡳🡴🡵🡷\
    🡶🢀🢂🢁🢃🢄🢅🢇🢆🢐🢒🢑🢓🢔🢖🢕🢗���������������";
const WEBDINGS: &str = " 🕷🕸🕲🕶🏆🎖🖇🗨🗩🗰🗱🌶🎗🙾🙼🗕🗖🗗⏴⏵⏶⏷⏪⏩⏮⏭⏸⏹⏺🗚🗳\
    🛠🏗🏘🏙🏚🏜🏭🏛🏠🏖🏝🛣🔍🏔👁👂🏞🏕🛤🏟🛳🕬🕫🕨🔈🎔🎕🗬🙽🗭🗪🗫\
    ⮔✔🚲☐🛡📦🛱⬛🚑🛈🛩🛰🟈🕴⬤🛥🚔🗘🗙❓🛲🚇🚍⛳⦸⊖🚭🗮⏐🗯🗲�\
    🚹🚺🛉🛊🚼👽🏋⛷🏂🏌🏊🏄🏍🏎🚘🗠🛢💰🏷💳👪🗡🗢🗣✯🖄🖅🖃🖆🖹🖺🖻\
    🕵🕰🖽🖾📋🗒🗓🕮📚🗞🗟🗃🗂🖼🎭🎜🎘🎙🎧💿🎞📷🎟🎬📽📹📾📻🎚🎛📺💻\
    🖥🖦🖧🕹🎮🕻🕼📟🖁🖀🖨🖩🖿🖪🗜🔒🔓🗝📥📤🕳🌣🌤🌥🌦☁🌨🌧🌩🌪🌬🌫\
    🌜🌡🛋🛏🍽🍸🛎🛍Ⓟ♿🛆🖈🎓🗤🗥🗦🗧🛪🐿🐦🐟🐕🐈🙬🙮🙭🙯🗺🌍🌏🌎🕊";
const DINGBATS: &str = " ✁✂✃✄☎✆✇✈✉☛☞✌✍✎✏✐✑✒✓✔✕✖✗✘✙✚✛✜✝✞✟\
    ✠✡✢✣✤✥✦✧★✩✪✫✬✭✮✯✰✱✲✳✴✵✶✷✸✹✺✻✼✽✾✿\
    ❀❁❂❃❄❅❆❇❈❉❊❋●❍■❏❐❑❒▲▼◆❖◗❘❙❚❛❜❝❞�\
    ��������������������������������\
    �❡❢❣❤❥❦❧♣♦♥♠①②③④⑤⑥⑦⑧⑨⑩❶❷❸❹❺❻❼❽❾❿\
    ➀➁➂➃➄➅➆➇➈➉➊➋➌➍➎➏➐➑➒➓➔→↔↕➘➙➚➛➜➝➞➟\
    ➠➡➢➣➤➥➦➧➨➩➪➫➬➭➮➯�➱➲➳➴➵➶➷➸➹➺➻➼➽➾�";
