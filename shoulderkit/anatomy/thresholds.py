"""Every limit that decides a grade, a flag or an absence. Only the osteophytes' and Walch's are published."""

# Osteophytes, mm (Samilson and Prieto)
MEDIUM_OSTEOPHYTE = 3.0
LARGE_OSTEOPHYTE = 7.0

# Joint space, mm
VANISHED_GAP = 0.5
NARROWED_GAP = 1.5

# Alignment
CENTRED_ON_GLENOID = (42.0, 58.0)  # glenoid-axis index, %
POSTERIOR_SUBLUXATION = 70.0  # %
HIGH_RIDING = 0.25  # of the head's radius
LEAST_ACROMIOHUMERAL = 4.0  # mm
RAISED_ARM = 45.0  # degrees from the scapula's downward axis

# Walch type
ANTEVERTED = 5.0  # degrees of version
WORN_VERSION = -15.0
DYSPLASTIC_VERSION = -25.0
ANTERIOR_SUBLUXATION = 40.0  # %
LEAST_EROSION = 3.0  # mm behind the premorbid face; less is within the error of its prediction
BICONCAVE_RESIDUAL = 0.3  # mm RMS from one sphere, which two spheres must halve
LEAST_FACET = 0.2  # of the face

# Instability, mm
LEAST_HILL_SACHS = 1.5
BARE_BONE = 4.0  # from the anatomic neck to where the cuff is taken to insert
NEAR_TRACK = 10.0  # from the lesion's medial edge to the track's (Li 2021)
BORDERLINE_TRACK = 2.0
LEAST_DEFECT = 2.0
WHOLE_RIM = 10.0  # % of bone loss, under which a rim can stand for the other side's
LEAST_GROOVE = 1.0

# Bone density, HU, from studies whose regions differ from ours
SOFT_BONE = {"metaphysis": 37.0, "vault": 175.0}

# What a scan can resolve, mm
THICKEST_SLICE = 5.0  # for anything
COARSEST_PIXEL = 3.0  # for the glenoid: at 4.7 mm, version was 4° to 8° off and width 5 to 7 mm
THICKEST_FOR_DETAIL = 3.0  # for gaps, osteophytes and alignment
THICKEST_FOR_BONE_LOSS = 1.5
THICKEST_FOR_LONE_OSTEOPHYTE = 1.5  # one that spans less of the margin than this many degrees:
LONE_OSTEOPHYTE_ARC = 40.0
COARSEST_FOR_NARROWING = 1.25  # a voxel's extent across the joint
COARSEST_FOR_INTERVAL = 2.0  # the same, along the scapula's upward axis
COARSEST_FOR_CORTEX = 2.0  # and across the shaft
FINE_VOXEL = 1.0

# Flags
GLENOID_AREA = (400.0, 1500.0)  # mm²
GLENOID_ROUGHNESS = 0.8  # mm
HEAD_RESIDUAL = 1.0  # mm
PLANE_AGAINST_SPHERE = 5.0  # degrees

# Muscle, HU
LEAN_HU = 50.0  # unless the scan shows it to be denser
FAT_HU = -100.0
FAT_VOXEL_HU = (-190, -30)  # Aubrey 2014
MUSCLE_PEAK_HU = (0, 110)
TISSUE_HU = (-190.0, 170.0)  # after smoothing over 3 mm
FAINT_BONE_HU = 110.0  # the same, beside a muscle
BORDER_MM = 2.0  # this much of a muscle's rim mixes with what lies outside it

# The cuff
LATERAL_SHARE = 0.4  # of the way from the glenoid to the trigonum spinae
Y_VIEW_SLAB_MM = 10.0
TANGENT_MARGIN_MM = 1.5  # or half a slice
GOUTALLIER_FAT = 15.0  # %, from which the estimate is 3-4

# A muscle's checks
STREAKED_SLICE = 0.04  # of the muscle in a slice is no tissue,
LEAST_STREAK_MM2 = 30.0  # and at least this much
STREAKED = 0.02  # of the muscle lies in such slices: a flag
MOST_STREAKED = 0.6  # no fat
CUT_MM2 = 100.0
LEAST_PART_ML = 120.0  # of a muscle that is cut off, to stand for the whole
VESSEL_HU = 120.0
LEAST_VESSEL_MM, LEAST_VESSEL_ML = 30.0, 0.3
ENHANCED_MUSCLE_HU = 65.0
