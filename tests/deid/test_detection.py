import json
import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehrtool.corpora import read_records
from ehrtool.deid import find_identifiers
from ehrtool.deid.detection import Detector
from ehrtool.deid.lexicon import LabelledTerms

# Texts with inline `<kind:identifier>` markup, by the behaviour that they test.
MARKED_TEXTS = {
    "each_kind_is_detected": [
        "患者<name:林小禾>，电话<phone:13800138000>，于<date:2021-03-05>入院",
        "昨晚<name:邓丽萍>说腹痛，<name:郭晓峰>看过后让禁食。",
        "主刀<name:上官志远>，助手<name:马骁>、<name:冯雪>。",
        "姓名：<name:李 娜> 性别：女",
        "患者<name:艾尔肯·玉素甫>因发热入院",
        "<name:王某某>，男，由<name:刘>主任接诊，<name:老赵>陪同。",
        "患者<name:Li Xiaoming>，男",
        "病人<name:張國華>，電話<phone:１３９ ００１３ ８０００>",
        "身份证<id_card:110101 19900307 123X>，医保卡号<record_no:A12345678>",
        "住院号：<record_no:ZY-00123>，<record_no:16>床",
        "邮箱<email:a.b@example.com>，见<url:https://example.com/a?b=1>。",
        "微信<account:sun_flower88>，车牌<account:粤B12345>",
        "家住<address:湖南省长沙市岳麓区枫林路12号3栋201室>，独居",
        "曾在<hospital:青川市第三人民医院>就诊，是<employer:远航机械有限公司>职工",
        "<date:二〇二〇年三月五日>发病，<date:4月1号>好转，末次月经<date:3.18>",
        "现年<age_over_89:93岁>，其女68岁",
        "家系号<record_no:F2031-207>，病理：<record_no:24518.2016>，转<record_no:产三-21>床",
        "回电<phone:0 2 7 - 8 3 6 6 1 2 0 4>，邮箱<email:li.si#example.com>",
        "住<address:昆明市盘龙区白云路77号翠湖湾3-2-501>，独居",
        "在<hospital:安和大药房北站店>购药",
        "<name:凌霄>，女，30岁，其姐<name:丁香>。",
        "其母<name:阿牛伍呷>陪同",
        "年<age_over_89:九十有四>，<date:2022年中秋节>起病",
        "电话<phone:138\u200b0013\u200b8000>",
    ],
    "given_name_rare_surname_and_short_place_name_are_detected": [
        "<name:秀兰>清醒时诉口渴",
        "其妻<name:Grace>陪同",
        "请<name:练>教授会诊",
        "建议转<hospital:瑞金>进一步治疗",
        "曾在<hospital:附三院>住院",
        "家住<address:五道口>，独居",
    ],
    "given_name_beside_its_full_name_is_detected_unless_a_frequent_word": [
        "患者<name:欧阳明月>，女，35岁。今日<name:明月>诉头痛。",
        "患者<name:周万里>，男。<name:万里>自觉好转。",
        "患者<name:王顺利>，男，50岁。手术顺利。",
        "患者<name:李健康>，男，50岁。平素身体健康。",
    ],
    "clinical_word_with_surname_character_is_not_detected": [
        "患者<name:张建国>，予奥沙利铂+左亚叶酸钙化疗，无心慌、黑蒙、晕厥。",
        "患者<name:王建国>，男。查体：墨菲征阳性。",
        "患者，男，61岁，农民。<date:2020年4月6日>入院，言语含糊，诱导用顺式阿曲库铵。",
        "患者于<date:2019年7月3日>入院，左小指麻木，修正诊断为尺神经炎。",
        "出 院 小 结\n患者<name:王建国>，查彩超未见异常。",
    ],
    "common_word_in_name_slot_is_detected": [
        "<record_no:8>床<name:高峰>，术后第1天",
        "<name:方向>|男|50",
        "<record_no:20310457>\t肺炎\t<name:江山>",
        "调配 <name:黄金> 医师 <name:杜仲>",
        "监护人<name:支援>，<name:林小禾>、<name:严格>。",
        "术者<name:严格>教授",
        "叫什么名字？\n患者：<name:方向>。",
        "女儿<name:秀兰>来电",
        "由Dr.<name:殷>接诊<name:彼得·布朗>（<name:Peter Brown>）",
    ],
    "values_under_heading_or_key_are_detected": [
        "姓名,床号,年龄,诊断\r\n<name:付出>,<record_no:7>,<age_over_89:93>,肺炎\r\n<name:管理>,<record_no:8>,45,黄疸",
        '{"patientName":"<name:付出>","visit_no":"<record_no:5521>","drugName":"安坦","page":95}',
        "xm=<name:付出> BED:<record_no:07> AGE:<age_over_89:94Y> name=白蛋白",
    ],
    "identifiers_with_ocr_errors_are_detected": [
        "患 者 <name:廖 春 花> 因 腹 痛 于 <date:2 0 2 1 年 3 月 5 日> 入 院",
        "住 址 : <address:南 通 市 永 兴 街 道 1 8 号>",
        "于<date:2O21年3月l5日>入院，电话<phone:l38OO138000>",
    ],
    "short_date_is_distinguished_from_quantity_by_context": [
        "<date:1月9日>返乡，<date:12日>发热，15日未解大便，20日为一疗程",
        "心内科 <name:王建国> <date:5/17>",
        "<name:王建国>\t6.8\t4.12",
        "<name:王建国> 3/5肌力",
    ],
    "unlabelled_flats_local_numbers_and_codes_are_detected": [
        "女儿家（<address:锦绣江南三期12栋2单元>）",
        "请打科室<phone:8327 6615>，提取码<account:7k2p>",
        "受试者<name:WJH>，蜡块<record_no:2118833-A3>",
        "回复@<account:小太阳>:谢谢",
    ],
    "partly_masked_number_is_detected_in_full": [
        "回电<phone:159xxxx0846>、<phone:137 #### 2210>、<phone:150…3321>或<phone:0571-****6621>",
        "<id_card:110***********0021>，<id_card:51010219700101xxxx>，<account:京A***88>",
        "<record_no:ZY****1234>，医保卡<record_no:****3321>，<email:zh***@example.com>",
        "肿物150×120×100mm，核型48,XXXX，P=0.001***，5.2*10**9/L",
    ],
    "birth_date_implying_age_over_89_is_detected": [
        "生于<age_over_89:1928年>，其妻<age_over_89:一九三一年三月>出生",
        "出生日期：<age_over_89:1925-06-12>，<age_over_89:民国十八年>生人",
        "1928年发现青霉素，1935年生产磺胺，患者1985年生",
    ],
    "place_without_suffix_is_detected_by_sentence_frame": [
        "租住在<address:棠下>，上周从<address:瓜沥>返回，系<address:李家坳村>民",
        "居住于<address:上海市浦东新区三林>，送药至<address:春江郦城3栋1502>",
        "在<employer:立讯>当普工，女儿在<employer:金色摇篮>上中班",
        "住三楼，家住农村，现住儿子家，从尼日利亚返回，由外院转来，从幼儿园回来",
        "在粉尘环境做搬运工，系出租车司机，肿块位于肝门附近，中点位于脐上，胰岛素10-8-10u",
    ],
    "noun_in_person_context_is_detected_as_name": [
        "其夫<name:高原>留陪",
        "患儿<name:石榴>，3岁",
        "<name:田野>昨起腹泻。请<name:周密>主任查看。",
        "参加者：<name:王建国>、<name:陈述>、<name:林小禾>",
        "患者毛发稀疏，家属强烈要求出院，请全科医生会诊，出院的时候医生说好了",
    ],
    "table_layouts_are_parsed_and_prose_is_not": [
        "姓名  年龄  住址\n<name:付 出>  <age_over_89:93>  <address:东坝>\n血压 120/80 心率 70",
        "|姓名|出生年份|手术日|\n|---|---|---|\n|<name:管理>|<age_over_89:1930>|<date:3.12>|",
        '诊断,姓名\n"肺炎,重症",<name:付出>\n病情平稳,继续观察',
        "姓名 住址 电话\n<name:付出> <address:东坝> 无",
        "姓名,年龄,备注\n<name:付出>,45,已出院。\n<name:管理>,50,",
        "项目\t结果\t单位\n胰岛素\t5\t国际单位",
        "患者，男性，咳嗽\n高热，黄疸，3天",
    ],
}
MARKED_CASES = [pytest.param(t, id=name) for name, texts in MARKED_TEXTS.items() for t in texts]
LOOK_ALIKES = [
    *("帕金森病", "黄疸", "高血压", "华法林", "3-5次/日", "1/22枚", "CA19-9"),
    *("当地医院", "89岁", "2019年", "云南白药", "长春瑞滨", "王不留行10g", "Murphy征阳性"),
    *("格林·巴利综合征", "血小板125000/μL", "rs1801133", "3-5日后复查", "L4/5", "肝区叩痛"),
    *("多吉美", "施维舒", "阿柏西普", "姑息治疗", "高中分化腺癌", "绒毛膜促性腺激素", "旁路术"),
    *("出 院 小 结", "查彩超", "获得性肺炎\n社区", "莫里森试验阳性", "乐舒宁胶囊", "桂林西瓜霜"),
]


def assert_detected(markup):
    text = re.sub(r"<\w+:(.+?)>", r"\1", markup)
    detected = [(span.label, text[span.start : span.end]) for span in find_identifiers(text)]
    assert detected == re.findall(r"<(\w+):(.+?)>", markup)


@pytest.mark.parametrize("markup", MARKED_CASES)
def test_identifiers_are_detected_with_their_kinds(markup):
    assert_detected(markup)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("offset", range(1, 61))
def test_identifier_with_line_break_is_detected(offset, newline):
    text = "患者林小禾，女，因咳嗽于2021年3月15日入院，住院号20381977，"
    text += "联系电话13800138000，予头孢曲松治疗后好转。"
    wrapped = text[:offset] + newline + text[offset:]
    detected = "".join("".join(wrapped[s.start : s.end] for s in find_identifiers(wrapped)).split())
    assert all(
        value in detected for value in ("林小禾", "2021年3月15日", "20381977", "13800138000")
    )
    assert not set(detected) & set("咳嗽头孢曲松")


def test_name_is_detected_when_its_surname_completes_a_word_of_the_previous_line():
    assert_detected("复查彩超，未见结\n<name:石磊>")
    assert_detected("用药后好转，身体健\n<name:康宁>，男，45岁，因咳嗽入院。")


def test_name_span_excludes_next_heading():
    assert_detected("因咳嗽入院，陪同人：<name:王芳>\n主诉：咳嗽，咳痰。")


@pytest.mark.parametrize(
    "text",
    [
        "颅内高压@头痛程度差异较大，清晨较重",
        "本品能提高免疫力，温开水送服",
        "与患者关系：母子。祝宝宝健康，在哪家医院看的",
        "呈高速高阻型血流（image106）",
        "白芍\t10g\n杜仲\t10g\n益智\t9g",
        "青年，女性，初潮 14岁。女儿健康，弟弟智力低下",
        "电话随访：2018-2021，每日饮水2000-2500",
        "甲 状 腺 功 能 正 常 ， 林 可 霉 素 过 敏",
    ],
)
def test_text_without_identifiers_gives_no_spans(text):
    assert not find_identifiers(text)


def test_birth_year_threshold_follows_current_year():
    year = date.today().year
    assert_detected(f"父<age_over_89:{year - 90}年>出生，母{year - 89}年出生")


def test_listed_name_with_astral_character_matches_exactly():
    names = LabelledTerms({"𠮷田": "name"})
    detected = names.find_spans("𡘙田、?田和𠮷田")
    assert [(span.start, span.end) for span in detected] == [(6, 8)]


@pytest.mark.parametrize("term", LOOK_ALIKES)
@pytest.mark.parametrize("frame", ["{}", "患者林小禾，既往{}，电话13800138000。"])
def test_clinical_look_alikes_are_not_detected(term, frame):
    text = frame.format(term)
    start = text.index(term)
    assert not [s for s in find_identifiers(text) if s.start < start + len(term) and start < s.end]


def test_repeated_name_is_detected_without_cue():
    text = "姓名：高原。复查时高原未到。"
    assert [span.start for span in find_identifiers(text)] == [3, 9]


@given(st.text("王李小老某医院路区村号床年月日·:@.-/ 0129ＡaOl|=,、患者在\u200b\n", max_size=40))
def test_spans_are_ordered_disjoint_and_inside_the_text(text):
    boundaries = [offset for span in find_identifiers(text) for offset in (span.start, span.end)]
    assert [0, *boundaries, len(text)] == sorted([0, *boundaries, len(text)])


@pytest.mark.parametrize("marker", ["CA724", "CA72-4", "CA-125", "CA199", "CYFRA21-1", "CD117"])
def test_biomarker_is_not_a_record_number(marker):
    assert not find_identifiers(f"考虑复发转移。肿标：{marker} 12.65，余正常。")


def test_place_does_not_start_inside_a_drug():
    text = "疗治无院显无胃癌治查明异好显阿司匹林院治常院好转"
    assert all(span.start >= text.index("林") + 1 for span in find_identifiers(text))


def test_patient_name_before_eponym_suffix_is_detected():
    text = "夜间查房，阿依古丽评分较前下降，王建国试验性治疗。电话13800138000"
    assert "王建国" in {text[s.start : s.end] for s in find_identifiers(text)}
    assert "阿依古丽" in {text[s.start : s.end] for s in Detector(strict=True)(text)}


def test_recall_on_sample_notes_is_at_least_97_percent(real_data):
    lines = (real_data / "deid" / "notes.jsonl").read_text(encoding="utf-8").splitlines()
    removed = []
    for note in map(json.loads, lines):
        detected = [note["text"][s.start : s.end] for s in find_identifiers(note["text"])]
        removed += [any(item["text"] in text for text in detected) for item in note["remove"]]
    assert sum(removed) >= 0.97 * len(removed)


def test_gold_mentions_of_real_records_are_not_detected(real_data):
    intact = []
    for record in read_records(real_data / "ccks2019" / "subtask1_training_part1.txt"):
        detected = find_identifiers(record.text)
        intact += [
            all(s.end <= g.start or g.end <= s.start for s in detected) for g in record.spans
        ]
    assert sum(intact) >= 0.999 * len(intact)
