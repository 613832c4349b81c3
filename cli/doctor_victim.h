/* The crash with which `obsctl doctor` proves the whole path. It runs in obsctl itself. */
#pragma once

#define VICTIM_FLAG "--be-the-victim"
#define VICTIM_CULPRIT "obsd_doctor_culprit"

/* A pack for it. */
extern const char victim_pack[];

/* Uses an object after its destroy, and dies of that. */
void victim_crash(void);

/* The build exports these, so that they keep their names in a stripped obsctl. */
long *obsd_doctor_create(void);
long obsd_doctor_use(const long *object);
void obsd_doctor_destroy(long *object);
void obsd_doctor_culprit(long *object);
