/* Yuen's test on trimmed means of logarithms: a few runs of a shared machine are always far off. */
#include "profile/compare/estimate.h"

#include <math.h>

#include "support/array.h"

static const size_t looks[] = { 8, 14, 24, 40, 70, 120, 200 };

bool is_time_to_look(size_t rounds)
{
	for (size_t i = 0; i < ARRAY_SIZE(looks); i++)
		if (looks[i] == rounds)
			return true;
	return false;
}

/* It is below the nominal error rate, as a machine's speed drifts in ways that the test ignores. */
double alpha_of_look(size_t rounds, bool last)
{
	return last && rounds < looks[0] ? ALPHA / 2
	       : last			 ? ALPHA / 5
					 : ALPHA / 2 / (double)ARRAY_SIZE(looks);
}

/*
 * With t = sqrt(freedom) tan(angle), Student's density is cos(angle) to the power of freedom - 1.
 */
static double area_from(double angle, double freedom)
{
	const int steps = 400;
	double width = (M_PI_2 - angle) / steps, sum = 0;

	for (int i = 0; i < steps; i++)
		sum += pow(cos(angle + (i + 0.5) * width), freedom - 1);
	return sum * width;
}

/* The t that is exceeded, on either side, with that chance. */
static double critical_t(double alpha, double freedom)
{
	static _Thread_local double last[3];
	double low = 0, high = M_PI_2;

	if (last[0] == alpha && last[1] == freedom)
		return last[2];
	double wanted = alpha * area_from(0, freedom);

	for (int i = 0; i < 30; i++)
		*(area_from((low + high) / 2, freedom) > wanted ? &low : &high) = (low + high) / 2;
	last[0] = alpha;
	last[1] = freedom;
	return last[2] = sqrt(freedom) * tan(high);
}

static int compare_doubles(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

/* With fewer than six runs, none is trimmed. */
static size_t trimmed_of(size_t count)
{
	return count < 6 ? 0 : count / 5;
}

double trimmed_mean(double *values, size_t count)
{
	size_t cut = trimmed_of(count);
	double sum = 0;

	qsort(values, count, sizeof(*values), compare_doubles);
	for (size_t i = cut; i < count - cut; i++)
		sum += values[i];
	return sum / (double)(count - 2 * cut);
}

struct location_estimate {
	double mean, variance, freedom;
};

static struct location_estimate locate(double *values, size_t count)
{
	size_t cut = trimmed_of(count);
	double mean = trimmed_mean(values, count), kept = (double)(count - 2 * cut), sum = 0,
	       squares = 0;

	for (size_t i = 0; i < count; i++) {
		double pulled_in =
			fmin(fmax(values[i], values[cut]), values[count - 1 - cut]) - mean;

		sum += pulled_in;
		squares += pulled_in * pulled_in;
	}
	return (struct location_estimate){
		mean, fmax(squares - sum * sum / (double)count, 0) / (kept * (kept - 1)), kept - 1
	};
}

static struct location_estimate locate_difference(const struct series *series,
						  double *const logs[2])
{
	if (series->paired) {
		for (size_t i = 0; i < series->counts[1]; i++)
			logs[1][i] -= logs[0][i];
		return locate(logs[1], series->counts[1]);
	}
	struct location_estimate old = locate(logs[0], series->counts[0]),
				 new = locate(logs[1], series->counts[1]);
	double variance = old.variance + new.variance;
	double spread = old.variance * old.variance / old.freedom +
			new.variance *new.variance / new.freedom;

	return (struct location_estimate){ new.mean - old.mean, variance,
					   spread > 0 ? floor(variance * variance / spread + 1e-9)
						      : 1 };
}

struct estimate estimate_change(const struct series *series, double alpha)
{
	SCOPED double *all = xcalloc(series->counts[0] + series->counts[1], sizeof(double));
	double *logs[2] = { all, all + series->counts[0] }, shift = series->error;

	for (int side = 0; side < 2; side++)
		for (size_t i = 0; i < series->counts[side]; i++)
			shift = series->values[side][i] < 1 ? fmax(shift, 1) : shift;
	for (int side = 0; side < 2; side++)
		for (size_t i = 0; i < series->counts[side]; i++)
			logs[side][i] = log(series->values[side][i] + shift);
	struct location_estimate change = locate_difference(series, logs);
	double base = exp(trimmed_mean(logs[0], series->counts[0]));
	double play =
		change.variance > 0 ? critical_t(alpha, change.freedom) * sqrt(change.variance) : 0;

	/* Counts that were whole come back whole from the logarithms. */
	return (struct estimate){ round((base - shift) * 1e3) / 1e3,
				  round((base * exp(change.mean) - shift) * 1e3) / 1e3,
				  base * expm1(change.mean - play),
				  base * expm1(change.mean + play) };
}
