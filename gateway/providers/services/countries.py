"""Countries by ISO 3166-1 code: those that Tavily takes, as it and Querit spell them."""

COUNTRY_NAMES = {
    "AF": "afghanistan", "AL": "albania", "DZ": "algeria", "AD": "andorra", "AO": "angola",
    "AR": "argentina", "AM": "armenia", "AU": "australia", "AT": "austria", "AZ": "azerbaijan",
    "BS": "bahamas", "BH": "bahrain", "BD": "bangladesh", "BB": "barbados", "BY": "belarus",
    "BE": "belgium", "BZ": "belize", "BJ": "benin", "BT": "bhutan", "BO": "bolivia",
    "BA": "bosnia and herzegovina", "BW": "botswana", "BR": "brazil", "BN": "brunei",
    "BG": "bulgaria", "BF": "burkina faso", "BI": "burundi", "KH": "cambodia", "CM": "cameroon",
    "CA": "canada", "CV": "cape verde", "CF": "central african republic", "TD": "chad",
    "CL": "chile", "CN": "china", "CO": "colombia", "KM": "comoros", "CG": "congo",
    "CR": "costa rica", "HR": "croatia", "CU": "cuba", "CY": "cyprus", "CZ": "czech republic",
    "DK": "denmark", "DJ": "djibouti", "DO": "dominican republic", "EC": "ecuador", "EG": "egypt",
    "SV": "el salvador", "GQ": "equatorial guinea", "ER": "eritrea", "EE": "estonia",
    "ET": "ethiopia", "FJ": "fiji", "FI": "finland", "FR": "france", "GA": "gabon", "GM": "gambia",
    "GE": "georgia", "DE": "germany", "GH": "ghana", "GR": "greece", "GT": "guatemala",
    "GN": "guinea", "HT": "haiti", "HN": "honduras", "HU": "hungary", "IS": "iceland",
    "IN": "india", "ID": "indonesia", "IR": "iran", "IQ": "iraq", "IE": "ireland", "IL": "israel",
    "IT": "italy", "JM": "jamaica", "JP": "japan", "JO": "jordan", "KZ": "kazakhstan",
    "KE": "kenya", "KW": "kuwait", "KG": "kyrgyzstan", "LV": "latvia", "LB": "lebanon",
    "LS": "lesotho", "LR": "liberia", "LY": "libya", "LI": "liechtenstein", "LT": "lithuania",
    "LU": "luxembourg", "MG": "madagascar", "MW": "malawi", "MY": "malaysia", "MV": "maldives",
    "ML": "mali", "MT": "malta", "MR": "mauritania", "MU": "mauritius", "MX": "mexico",
    "MD": "moldova", "MC": "monaco", "MN": "mongolia", "ME": "montenegro", "MA": "morocco",
    "MZ": "mozambique", "MM": "myanmar", "NA": "namibia", "NP": "nepal", "NL": "netherlands",
    "NZ": "new zealand", "NI": "nicaragua", "NE": "niger", "NG": "nigeria", "KP": "north korea",
    "MK": "north macedonia", "NO": "norway", "OM": "oman", "PK": "pakistan", "PA": "panama",
    "PG": "papua new guinea", "PY": "paraguay", "PE": "peru", "PH": "philippines", "PL": "poland",
    "PT": "portugal", "QA": "qatar", "RO": "romania", "RU": "russia", "RW": "rwanda",
    "SA": "saudi arabia", "SN": "senegal", "RS": "serbia", "SG": "singapore", "SK": "slovakia",
    "SI": "slovenia", "SO": "somalia", "ZA": "south africa", "KR": "south korea",
    "SS": "south sudan", "ES": "spain", "LK": "sri lanka", "SD": "sudan", "SE": "sweden",
    "CH": "switzerland", "SY": "syria", "TW": "taiwan", "TJ": "tajikistan", "TZ": "tanzania",
    "TH": "thailand", "TG": "togo", "TT": "trinidad and tobago", "TN": "tunisia", "TR": "turkey",
    "TM": "turkmenistan", "UG": "uganda", "UA": "ukraine", "AE": "united arab emirates",
    "GB": "united kingdom", "US": "united states", "UY": "uruguay", "UZ": "uzbekistan",
    "VE": "venezuela", "VN": "vietnam", "YE": "yemen", "ZM": "zambia", "ZW": "zimbabwe",
}  # fmt: skip

LOCALES = {
    locale[-2:]: locale
    for locale in (
        "es-AR", "de-AT", "en-AU", "nl-BE", "pt-BR", "en-CA", "de-CH", "es-CL", "zh-CN", "cs-CZ",
        "de-DE", "da-DK", "es-ES", "fi-FI", "fr-FR", "en-GB", "el-GR", "zh-HK", "hu-HU", "id-ID",
        "en-IE", "en-IN", "it-IT", "ja-JP", "ko-KR", "es-MX", "nl-NL", "nb-NO", "en-NZ", "en-PH",
        "pl-PL", "pt-PT", "ro-RO", "ru-RU", "ar-SA", "sv-SE", "en-SG", "th-TH", "tr-TR", "zh-TW",
        "uk-UA", "en-US", "vi-VN", "en-ZA",
    )
}  # fmt: skip
"""For a service that knows a country only as part of a language."""
