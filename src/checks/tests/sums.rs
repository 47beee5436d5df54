use super::*;
use crate::domain::FindingKind::WrongFigure;

/// `«right¦wrong»` marks the part that makes each text right or wrong.
pub const SUMS: &[&str] = &[
    "Rent is 14 × $2,300 = «$32,200¦$33,200».",
    "14 x $2,300 = «$32,200¦$23,200»",
    "€2.500 + €800 = «€3.300¦€3.400»",
    "12 × 1.180,50 € = «14.166,00¦14.266,00» €",
    "$3,200 × 4.5 ≈ «$14,400¦$14,220»",
    "Dues are «$91,000¦$910,000» (estimated as 26 × $3,500).",
    "14*2300=«32200¦32900»",
    "14 times $2,300 is «$32,200¦$34,500».",
    "$96,000 divided by 32 gives «$3,000¦$300».",
    "$70 plus $45 minus $20 equals «$95¦$135».",
    "35% of the 1,800 beds is «630¦540».",
    "2 + 3 × 4 = «14¦20»",
    "(2 + 3) × 4 = «20¦14»",
    "Cost: **340 visits** × **$85** = **«$28,900¦$29,800»**",
    "$3.4M + $250K + $75,000 = «$3.725 million¦$3.9 million»",
    "£2.1bn ÷ 7 = «£300m¦£30m»",
    "$2.4 + $0.7 million = «$3.1 million¦$3.6 million»",
    "7.5 + 1.25 = «$8.75 million¦$9.75 million»",
    "$700K staff + $90K for hosting + $60K R&D = «$850K¦$790K»",
    "Revenue ($48M) − Costs ($41M) = «$7M¦$9M»",
    "$41M - $48M = «-$7M¦-$9M»",
    "$41M − $48M = «$7M¦$9M» loss",
    "-$4,000 + $1,500 = «-$2,500¦-$5,500»",
    "$640 + 10% = «$704¦$650»",
    "$640 × (1 − 25%) = «$480¦$160»",
    "45 / 180 = «25%¦40%»",
    "(52 − 40) / 40 × 100 = «30%¦23%»",
    "14% − 9% = «5¦6» percentage points",
    "$2,000 × 1.06^5 = «$2,676¦$2,600»",
    "$2,000(1 + 0.06)⁵ ≈ «$2,680¦$2,900»",
    "2**10 = «1,024¦1,240»",
    "3 × 10^4 = «30,000¦3,000»",
    "$310,000 / $47 = «6,596¦6,956» units",
    "$310,000 / $47 ≈ «6,600¦7,600» units",
    "$90,000 / $12,500 = «8¦9» sites",
    "17% × 2,130 = «360¦400»",
    "30 × $200–$350 = $6,000–«$10,500¦$9,500»",
    "10–15% of $8 million = «$0.8–$1.2¦$0.8–$1.6» million",
    "30 × $200 to $350 = $6,000 to «$10,500¦$12,500»",
    "5 mg/kg × 18 kg = «90¦80» mg",
    "750 mg × 4 = «3¦4» g",
    "6 × 7 = 42 × 2 = «84¦48»",
    "12 × 30 × $5 = «360¦420» × $5 = $1,800",
    "That is «$91,000¦$81,000» in yearly fees (26 × $3,500).",
    "It takes «270¦720» people (i.e., 9% of 3,000).",
    "«$91,000¦$81,000» = 26 × $3,500",
    "2,000 staff × 4% (80 people) × $900 = «$72,000¦$27,000»",
    "$15 per seat per month × 200 seats × 12 months = «$36,000¦$3,000» per year",
    "$15/seat/month × 200 seats = $3,000 «a month¦a year»",
    "$15 PMPM × 200 = «$36,000¦$3,000» annually",
    "«Monthly¦Annual» revenue = 200 × $15 per month = $3,000",
    "The fee is $15 a month. So 200 × $15 = $3,000 «monthly¦annually».",
    "$2,000/month + $6,000/year = «$30,000¦$40,000» a year",
    "It costs $450 a month, or «$5,400¦$54,000» a year.",
    "$450/month = «$5,400¦$4,500»/year",
    "A fee of $450 per month from 60 clients brings $27,000 «a month¦a year».",
    "16 seats at $2,500 each = «$40,000¦$45,000»",
    r"\( 14 \times \$2{,}300 = \$«32¦23»{,}200 \)",
    r"$$\frac{\$48{,}000}{\$90 - \$30} = «800¦533» \text{ units}$$",
    r"\[ \text{PV} = \frac{1000}{(1 + 0.1)^{2}} \approx «826.45¦909.09» \]",
    r"$1{,}200 \cdot 15\% = «180¦160»$",
    "\\[\n\\text{Cost} = 40 \\times 75\n\\]\n\\[\n\\text{Cost} = «3{,}000¦3{,}500»\n\\]",
    "\\begin{aligned}\nC &= 40 \\times 75 \\\\\n&= «3000¦3500»\n\\end{aligned}",
    "- Cost = 40 × $75\r\n  = «$3,000¦$3,500»\r\n",
    "$4,000 +\n$2,500 +\n$700 =\n«$7,200¦$7,900»",
    "| Item | Working | Result |\n|---|---|---|\n| Fees | 40 × $75 | «$3,000¦$3,500» |",
    "| Item | Cost |\n|---|---|\n| Staff | $400,000 |\n| Rent | $90,000 |\n| IT | $35,000 |\n| **Total** | «$525,000¦$565,000» |",
    "- Staff: $400,000\n- Rent: $90,000\n- Total: «$490,000¦$590,000»",
    "The price rose from $80 to $100, a «25%¦20%» increase.",
    "Risk fell by «4¦6» percentage points, from 11% to 7%.",
    "The rate of $930 a month is «higher¦lower» than the cost of $85 a month.",
    "Care costs $85 a month. The rate of $930 a month is well «above¦below» this cost.",
    "At 8% a year, $5M grows to «$7.3M¦$5.9M» in five years.",
    "It is «$9,600¦$960,000» a year ($400 × 100 staff × 12 months × 2%).",
    "Monthly fees: 60 × $450 = $27,000 (or «$324,000¦$270,000» annually).",
    "Annual costs are $6M (or «$500K¦$50K» a month).",
    "9 nurses × an average annual wage of ~$70,000 = «$630,000¦$730,000»",
    "价格 14 × 2,300 = «32,200¦33,200»",
];

/// Right, or no claim at all.
pub const QUIET: &[&str] = &[
    "10.000 € × 1,045 = 10.450 €",
    "The rate is 1.085 EUR a dollar. 200 × 1.085 = 217.",
    "With f(x,y) fixed: 1,250 × 12 = 15,000.",
    "A 3 x 3 grid, 24/7 support and a 60/40 split is 15% cheaper.",
    "On 3/4/2025 = 12 days after 2025-02-20, see section 4.2.1 - 3 = 9.",
    "Take 2.5 mg twice daily, titrating 5-10-15 mg.",
    "`assert 2 + 2 == 5` and\n```\ntotal = 2 + 2 = 5\n```",
    "3x + 2 = 11, so x = 3.",
    "sqrt(16) + 2 = 6 and 10 mod 4 + 1 = 3",
    "Revenue × 10% × 12 = $480,000",
    "$900 - $X = $200",
    "Year 1 = 40 × $75 = $3,000",
    "Cost for 40 users = 40 × $75 = $3,000",
    "40 users at $75 × 12 = $36,000",
    "Plan A - 40 × $75 = $3,000",
    "Half of 40 × $75 = $1,500",
    "It is $9 a month or $90 a year.",
    "It costs $75 per month (40 users × 12 months).",
    "$75 PMPM (40 × $75 = $3,000) + $500 admin = $3,500",
    "For 500 members, $75 PMPM × 6,000 = $450,000 a year.",
    "$75 per month × 6 months = $450, and $75 per month × 12 = $900 a year.",
    "2 hours + 30 minutes = 150 minutes",
    "9:30 + 45 = 10:15",
    "1,5 × 4 = 6",
    "$200 - $350 × 30 = $6,000 - $10,500",
    "A 10% rise in costs would cut profit from $5M to $2M.",
    "If the rate of $930 is lower than a cost of $85, walk away.",
    "| Revenue | $900 |\n| Costs | $700 |\n| Total | $200 |",
    "At $450 a month, 60 clients generate $8,000 a month in profit.",
    "The finance seat wrongly wrote 14 × $2,300 = $33,200.",
    "The rate of $930 a month is below cost (a $5 a month deficit).",
    "With 30 nurses at $80,000 per year, training costs $240,000 per year.",
    "1 1/2 × 4 = 6 and 0x10 = 16",
];

pub fn variant(template: &str, wrong: bool) -> String {
    crate::regex!("«([^¦»]*)¦([^»]*)»").replace_all(template, if wrong { "$2" } else { "$1" }).into()
}

pub fn errors(text: &str) -> Vec<String> {
    found(WrongFigure, text, &Evidence::default()).into_iter().map(|finding| finding.message).collect()
}

#[test]
fn wrong_sums_are_caught() {
    assert_none(SUMS.iter().map(|sum| variant(sum, true)).filter(|text| errors(text).is_empty()));
}

#[test]
fn right_sums_and_other_numbers_are_left_alone() {
    let texts = SUMS.iter().map(|sum| variant(sum, false)).chain(QUIET.iter().map(|&text| text.into()));
    assert_none(texts.filter_map(|text| errors(&text).first().map(|error| format!("{text}: {error}"))));
}

#[test]
fn a_message_gives_the_correction_in_plain_notation() {
    assert_eq!(
        errors(r"$$\frac{\$4.8\text{M}}{90 - 30} = \$8{,}000$$"),
        ["$4.8 million ÷ (90 − 30) is $80,000, not $8,000."]
    );
    let found =
        found(WrongFigure, "So **$65 × 9,000 = $585,000 a year**, é.", &evidence("We pay $65 per member per month."));
    assert_eq!(found[0].text, "$65 × 9,000 = $585,000 a year");
    assert_eq!(found[0].message, "$65 × 9,000 is $585,000 a month, not a year; a year is $7.02 million.");
}
